sluice_library(SluiceRegistry
  SOURCES Distribution.cpp Phases.cpp Registry.cpp
  LINKS SluiceAutodiff SluiceCuda SluiceDistribute SluiceFuse SluiceGraphPasses SluiceLower SluiceOptimize SluiceOrder
        SluicePartition SluiceSchedule)

sluice_library(SluiceDriver
  SOURCES Bindings.cpp BuildFiles.cpp Cache.cpp CacheKey.cpp Compilation.cpp Diagnostics.cpp Driver.cpp Dumps.cpp
          Export.cpp Externs.cpp FeedHints.cpp Flags.cpp OpsCommand.cpp Options.cpp OutputPaths.cpp Recipes.cpp
          Requests.cpp RoleOutputs.cpp Roles.cpp Running.cpp TrainingOptions.cpp Trial.cpp
          inspect/Drawing.cpp inspect/Graphviz.cpp inspect/Inspect.cpp inspect/Report.cpp inspect/Suggestions.cpp
          inspect/Tensors.cpp
          report/HostReport.cpp report/MemoryPlan.cpp report/MemoryReport.cpp report/Page.cpp report/PlacementReport.cpp
          report/Reports.cpp
          verify/Verify.cpp
  LINKS SluiceImport SluiceLink SluiceRegistry)
set_property(SOURCE Driver.cpp PROPERTY COMPILE_DEFINITIONS SLUICE_VERSION="${PROJECT_VERSION}")
file(GLOB scripts CONFIGURE_DEPENDS verify/*.py)
sluice_embed(SluiceDriver verify/Verify.cpp ${scripts})
