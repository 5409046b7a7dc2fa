sluice_library(SluiceRegistry
  SOURCES Distribution.cpp Phases.cpp Registry.cpp
  LINKS SluiceAutodiff SluiceCuda SluiceDistribute SluiceFuse SluiceGraphPasses SluiceLower SluiceOptimize SluiceOrder
        SluicePartition SluiceSchedule)

sluice_library(SluiceDriver
  SOURCES Bindings.cpp BuildFiles.cpp Cache.cpp Compilation.cpp Diagnostics.cpp Driver.cpp Dumps.cpp Export.cpp
          Externs.cpp HostReport.cpp InterpretedModel.cpp MemoryReport.cpp OpsCommand.cpp Options.cpp PlacementReport.cpp
          Recipes.cpp Requests.cpp Roles.cpp TrainingOptions.cpp Trial.cpp
          inspect/Drawing.cpp inspect/Inspect.cpp inspect/Report.cpp inspect/Suggestions.cpp inspect/Tensors.cpp
  LINKS SluiceImport SluiceLink SluiceRegistry)
set_property(SOURCE Driver.cpp PROPERTY COMPILE_DEFINITIONS SLUICE_VERSION="${PROJECT_VERSION}")
