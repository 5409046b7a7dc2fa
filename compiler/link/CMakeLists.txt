sluice_library(SluiceLink
  SOURCES CNames.cpp Exports.cpp Externs.cpp Header.cpp Link.cpp Linker.cpp OpLibraries.cpp PendingFile.cpp
          SharedLibraries.cpp SystemLibraries.cpp WeightsObject.cpp
  LINKS SluiceCuda SluiceRuntime ${SLUICE_LLD} ${CMAKE_DL_LIBS})
add_dependencies(SluiceLink SluiceRuntimeArchive)
sluice_embed(SluiceLink Header.cpp ${PROJECT_SOURCE_DIR}/runtime/include/sluice.h)
sluice_embed(SluiceLink Linker.cpp ${PROJECT_BINARY_DIR}/runtime/libSluiceRuntimeArchive.a ${SLUICE_FARMHASH_ARCHIVE})
