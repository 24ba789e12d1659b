"""Off-screen 3D and slice views, drawn by Slicer's own displayable managers."""

import os

import numpy as np
import slicer
import vtk
from vtkmodules.util.numpy_support import vtk_to_numpy

os.environ.setdefault("VTK_DEFAULT_OPENGL_WINDOW", "vtkEGLRenderWindow")
VIEW_ANGLE_DEG = 12  # narrow, so that hearts side by side are seen alike


class _View:
    def __init__(self, factory, managers, node, size):
        self.renderer = vtk.vtkRenderer()
        self.window = vtk.vtkRenderWindow()
        self.window.SetOffScreenRendering(True)
        self.window.SetMultiSamples(0)
        self.window.SetSize(*size)
        self.window.AddRenderer(self.renderer)
        self.interactor = vtk.vtkGenericRenderWindowInteractor()
        self.interactor.SetRenderWindow(self.window)
        factory.SetMRMLApplicationLogic(slicer.app.logic)
        for name in managers:
            if not factory.IsDisplayableManagerRegistered(f"vtkMRML{name}"):
                factory.RegisterDisplayableManager(f"vtkMRML{name}")
        self.group = slicer.vtkMRMLDisplayableManagerGroup()
        self.group.Initialize(factory, self.renderer)
        self.group.SetMRMLDisplayableNode(node)
        self.node = node

    def pixels(self):
        """(height, width, 3), the top row first."""
        self.window.Render()
        capture = vtk.vtkWindowToImageFilter()
        capture.SetInput(self.window)
        capture.ReadFrontBufferOff()
        capture.Update()
        colours = np.array(vtk_to_numpy(capture.GetOutput().GetPointData().GetScalars()))
        width, height = self.window.GetSize()
        bottom_row_first = colours.reshape(height, width, 3)
        return bottom_row_first[::-1]


class ThreeDView(_View):
    def __init__(self, size):
        self.logic = slicer.vtkMRMLViewLogic()
        self.logic.SetMRMLScene(slicer.mrmlScene)
        node = self.logic.AddViewNode("1")
        node.SetBoxVisible(False)
        node.SetAxisLabelsVisible(False)
        managers = ("CameraDisplayableManager", "ViewDisplayableManager", "ModelDisplayableManager")
        super().__init__(slicer.vtkMRMLThreeDViewDisplayableManagerFactory.GetInstance(), managers, node, size)

    def pixels(self):
        camera = self.renderer.GetActiveCamera()
        camera.SetFocalPoint(0, 0, 0)
        camera.SetPosition(0, 1, 0)
        camera.SetViewUp(0, 0, 1)
        camera.SetViewAngle(VIEW_ANGLE_DEG)
        self.renderer.ResetCamera()
        self.renderer.ResetCameraClippingRange()
        return super().pixels()


class SliceView(_View):
    def __init__(self, name, orientation, size, width_mm=190):
        self.logic = slicer.vtkMRMLSliceLogic()
        self.logic.SetMRMLApplicationLogic(slicer.app.logic)
        self.logic.SetMRMLScene(slicer.mrmlScene)
        node = self.logic.AddSliceNode(name)
        node.SetOrientation(orientation)
        self.logic.ResizeSliceNode(*size)
        node.SetFieldOfView(width_mm, width_mm * size[1] / size[0], 1)
        managers = ("ModelSliceDisplayableManager", "SegmentationsDisplayableManager2D")
        super().__init__(slicer.vtkMRMLSliceViewDisplayableManagerFactory.GetInstance(), managers, node, size)
        self.mapper = vtk.vtkImageMapper()
        self.backdrop = vtk.vtkActor2D()
        self.mapper.SetColorWindow(255)
        self.mapper.SetColorLevel(127.5)
        self.backdrop.SetMapper(self.mapper)
        self.backdrop.GetProperty().SetDisplayLocationToBackground()
        self.renderer.AddViewProp(self.backdrop)

    def pixels(self):
        connection = self.logic.GetImageDataConnection()
        self.mapper.SetInputConnection(connection)
        self.backdrop.SetVisibility(connection is not None)
        return super().pixels()
