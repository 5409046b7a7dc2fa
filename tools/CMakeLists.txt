add_subdirectory(sluice)
sluice_executable(sluice SOURCES sluice/Main.cpp LINKS SluiceCommand)
sluice_executable(sluice-opt SOURCES sluice-opt/Main.cpp LINKS SluiceCompiler)
