sluice_executable(sluice SOURCES sluice/Main.cpp LINKS SluiceDriver)
sluice_executable(sluice-opt SOURCES sluice-opt/Main.cpp LINKS SluiceRegistry)
add_subdirectory(python)
