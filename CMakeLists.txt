cmake_minimum_required(VERSION 3.28.0...3.28.0 FATAL_ERROR)

project(VirtualChimaera)

# The project has no public address yet. Fill in the empty ones, here and in VirtualChimaera.json, before submitting it.
set(EXTENSION_HOMEPAGE "")
set(EXTENSION_CONTRIBUTORS "The VirtualChimaera contributors")
set(EXTENSION_DESCRIPTION "Cohorts of valid virtual hearts for in-silico trials, learnt from segmentations that each show any part of a heart. Research software, not a medical device.")
set(EXTENSION_ICONURL "")
set(EXTENSION_SCREENSHOTURLS "")
set(EXTENSION_DEPENDS "PyTorch")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(VirtualChimaera)
add_subdirectory(VirtualChimaeraLib)
install(FILES LICENSE CREDITS.md DESTINATION ${Slicer_INSTALL_SHARE_DIR} COMPONENT RuntimeLibraries)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
