# Files that are not listed are not shipped. Refresh the lists with: python -m Utilities.update_cmake_lists
set(MODULE_PYTHON_SCRIPTS
  VirtualChimaera.py
  VirtualChimaeraPanel/__init__.py
  VirtualChimaeraPanel/cohorts.py
  VirtualChimaeraPanel/dependencies.py
  VirtualChimaeraPanel/explorer.py
  VirtualChimaeraPanel/job.py
  VirtualChimaeraPanel/later.py
  VirtualChimaeraPanel/logic.py
  VirtualChimaeraPanel/models.py
  VirtualChimaeraPanel/panel.py
  VirtualChimaeraPanel/results.py
  VirtualChimaeraPanel/runner.py
  VirtualChimaeraPanel/samples.py
  VirtualChimaeraPanel/scatter.py
  VirtualChimaeraPanel/scene/__init__.py
  VirtualChimaeraPanel/scene/captions.py
  VirtualChimaeraPanel/scene/cutting.py
  VirtualChimaeraPanel/scene/hearts.py
  VirtualChimaeraPanel/scene/layout.py
  VirtualChimaeraPanel/scene/nodes.py
  VirtualChimaeraPanel/scene/plots.py
  VirtualChimaeraPanel/scene/segmentations.py
  VirtualChimaeraPanel/scene/subject_files.py
  VirtualChimaeraPanel/scene/subjects.py
  VirtualChimaeraPanel/scene/views.py
  VirtualChimaeraPanel/sections/__init__.py
  VirtualChimaeraPanel/sections/browsing.py
  VirtualChimaeraPanel/sections/cohort.py
  VirtualChimaeraPanel/sections/drawing.py
  VirtualChimaeraPanel/sections/explore.py
  VirtualChimaeraPanel/sections/export.py
  VirtualChimaeraPanel/sections/inputs.py
  VirtualChimaeraPanel/sections/loss_plot.py
  VirtualChimaeraPanel/sections/model.py
  VirtualChimaeraPanel/sections/section.py
  VirtualChimaeraPanel/sections/specification.py
  VirtualChimaeraPanel/sections/status.py
  VirtualChimaeraPanel/sections/study.py
  VirtualChimaeraPanel/self_test.py
  VirtualChimaeraPanel/settings.py
  VirtualChimaeraPanel/stage.py
  VirtualChimaeraPanel/studies.py
  VirtualChimaeraPanel/subject_queue.py
  VirtualChimaeraPanel/viewer.py
  VirtualChimaeraPanel/worker.py
  )

set(MODULE_PYTHON_RESOURCES
  Resources/Icons/VirtualChimaera.png
  Resources/Samples/synthetic-1-whole.seg.nrrd
  Resources/Samples/synthetic-2-whole.seg.nrrd
  Resources/Samples/synthetic-3-whole.seg.nrrd
  Resources/Samples/synthetic-4-whole.seg.nrrd
  Resources/Samples/synthetic-5-ventricles.seg.nrrd
  Resources/Samples/synthetic-6-ventricles.seg.nrrd
  Resources/Samples/synthetic-7-atria.seg.nrrd
  Resources/Samples/synthetic-8-left-heart.seg.nrrd
  Resources/UI/VirtualChimaera.ui
  )

slicerMacroBuildScriptedModule(
  NAME VirtualChimaera
  SCRIPTS ${MODULE_PYTHON_SCRIPTS}
  RESOURCES ${MODULE_PYTHON_RESOURCES}
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT VirtualChimaera.py)
endif()
