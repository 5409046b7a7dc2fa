add_library(SluiceHeaders INTERFACE)
target_include_directories(SluiceHeaders INTERFACE include)

# The runtime is linked into users' programs, so it needs nothing beyond libc and libm: no libstdc++, no unwinder.
function(sluice_runtime_library name)
  add_library(${name} OBJECT ${ARGN})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PUBLIC SluiceHeaders)
  target_compile_options(${name} PRIVATE
    -fPIC -fvisibility=hidden -ffunction-sections -fdata-sections -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=
    $<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions -fno-rtti>)
endfunction()

# The parts that also run inside the compiler, for `--interpret`, and inside the tests.
sluice_runtime_library(SluiceRuntimeShared
  checkpoint/Bundle.cpp checkpoint/BundleReader.cpp checkpoint/BundleWriter.cpp checkpoint/Crc32c.cpp
  checkpoint/Files.cpp checkpoint/SavedStrings.cpp checkpoint/SaveRestore.cpp checkpoint/Slices.cpp
  checkpoint/SortedTable.cpp checkpoint/StateFile.cpp checkpoint/Wire.cpp
  core/Arena.cpp core/Buffers.cpp core/Context.cpp core/CpuFeatures.cpp core/Error.cpp core/Instance.cpp
  core/Memory.cpp core/Strings.cpp core/Tensors.cpp core/ThreadPool.cpp core/Variables.cpp
  main/Arguments.cpp main/Array.cpp main/Calls.cpp main/Inputs.cpp main/Literal.cpp main/Log.cpp main/Npy.cpp
  main/Program.cpp main/Progress.cpp main/Run.cpp main/WholeFiles.cpp
  ops/Call.cpp ops/FileOps.cpp ops/GatherTree.cpp ops/Hashing.cpp ops/List.cpp ops/ListOps.cpp
  ops/NonMaxSuppression.cpp ops/Ops.cpp ops/Random.cpp ops/StringOps.cpp ops/TopK.cpp)
add_library(SluiceRuntime STATIC)
target_link_libraries(SluiceRuntime PUBLIC SluiceRuntimeShared)

# The parts that stand in for the C and C++ start-up files, or refer to the one model beside them.
sluice_runtime_library(SluiceRuntimeLinked
  core/Api.cpp core/HalfBuiltins.cpp main/CxxSupport.cpp main/Main.cpp main/Start.S)
add_library(SluiceRuntimeArchive STATIC $<TARGET_OBJECTS:SluiceRuntimeShared> $<TARGET_OBJECTS:SluiceRuntimeLinked>)
