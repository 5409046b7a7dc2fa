sluice_executable(sluice-opt SOURCES sluice-opt/Main.cpp LINKS SluiceRegistry)
