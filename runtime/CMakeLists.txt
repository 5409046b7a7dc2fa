add_library(SluiceHeaders INTERFACE)
target_include_directories(SluiceHeaders INTERFACE include)

# The runtime is linked into users' programs, so it needs little beyond libc and libm: no libstdc++, no unwinder.
function(sluice_runtime_library name)
  add_library(${name} OBJECT ${ARGN})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PUBLIC SluiceHeaders)
  target_compile_options(${name} PRIVATE
    -fPIC -fvisibility=hidden -ffunction-sections -fdata-sections -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=
    $<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions -fno-rtti> $<$<BOOL:${SLUICE_FUZZ}>:-O1>)
endfunction()

# The parts that also run inside the compiler, for `--interpret`, and inside the tests.
sluice_runtime_library(SluiceRuntimeShared
  checkpoint/Bundle.cpp checkpoint/BundleReader.cpp checkpoint/BundleWriter.cpp checkpoint/Crc32c.cpp
  checkpoint/Files.cpp checkpoint/MissingState.cpp checkpoint/ReplicaPlaces.cpp
  checkpoint/SaveRestore.cpp checkpoint/SavedStrings.cpp checkpoint/Slices.cpp
  checkpoint/SortedTable.cpp checkpoint/StateFile.cpp checkpoint/Wire.cpp
  core/Arena.cpp core/Buffers.cpp core/Container.cpp core/Context.cpp core/CpuFeatures.cpp core/Error.cpp
  core/GuardedMemory.cpp core/Instance.cpp core/Library.cpp core/Memory.cpp core/MutableTable.cpp core/Processors.cpp core/Queue.cpp core/Resources.cpp
  core/Runners.cpp core/Seed.cpp core/Strings.cpp core/Tensors.cpp core/ThreadPool.cpp core/Variables.cpp
  main/Arguments.cpp main/Array.cpp main/Batches.cpp main/CallState.cpp main/Calls.cpp main/Elements.cpp main/Inputs.cpp
  main/JoinedOutput.cpp main/Literal.cpp
  main/Log.cpp main/Npy.cpp main/Npz.cpp main/Peak.cpp main/Pictures.cpp main/Profile.cpp main/Program.cpp
  main/Progress.cpp main/Run.cpp main/RunFiles.cpp main/Signals.cpp main/Usage.cpp main/Watch.cpp main/WholeFiles.cpp
  ops/data/FileStream.cpp ops/data/Inflating.cpp ops/data/QueueOps.cpp ops/data/Reader.cpp ops/data/ReaderOps.cpp
  ops/data/Waiting.cpp
  ops/BeamSearch.cpp ops/Call.cpp ops/EditDistance.cpp ops/Extern.cpp
  ops/Factorizations.cpp ops/FileAccess.cpp ops/FileOps.cpp
  ops/Fourier.cpp ops/GatherTree.cpp ops/Hashing.cpp ops/List.cpp ops/ListGradients.cpp ops/ListOps.cpp ops/ListSlot.cpp
  ops/MutableTableOps.cpp ops/NonMaxSuppression.cpp ops/Numerics.cpp ops/Ops.cpp ops/Random.cpp ops/Samplers.cpp
  ops/Sorting.cpp ops/TopK.cpp ops/WinogradFilter.cpp
  ops/media/Bmp.cpp ops/media/Gif.cpp ops/media/Image.cpp ops/media/ImageOps.cpp ops/media/Jpeg.cpp ops/media/JpegOps.cpp
  ops/media/MelBank.cpp ops/media/Png.cpp ops/media/PngEncoder.cpp ops/media/Wav.cpp
  ops/text/Bytes.cpp ops/text/Csv.cpp ops/text/Examples.cpp ops/text/Hashes.cpp ops/text/Icu.cpp ops/text/Numbers.cpp
  ops/text/Printing.cpp ops/text/Regex.cpp ops/text/Strings.cpp ops/text/Summaries.cpp ops/text/TensorProto.cpp
  ops/text/Recycling.cpp ops/text/Text.cpp ops/text/Unicode.cpp ops/text/Words.cpp)
# Every executable holds its command line, which mostly handles text, once.
set_property(SOURCE
  main/Arguments.cpp main/Batches.cpp main/CallState.cpp main/Calls.cpp main/Inputs.cpp main/Literal.cpp main/Log.cpp
  main/Npz.cpp main/Pictures.cpp main/Program.cpp main/Run.cpp main/RunFiles.cpp main/WholeFiles.cpp
  PROPERTY COMPILE_OPTIONS -Os)
add_library(SluiceRuntime STATIC)
target_link_libraries(SluiceRuntime PUBLIC SluiceRuntimeShared)

# Some ops are built on libraries. A model links one only if it calls such an op: see compiler/link/OpLibraries.cpp.
find_library(SLUICE_FARMHASH_ARCHIVE libfarmhash.a REQUIRED)
target_link_libraries(SluiceRuntime PUBLIC ${SLUICE_FARMHASH_ARCHIVE})
foreach(library gif icuuc jpeg png re2 z)
  find_library(SLUICE_LIBRARY_${library} lib${library}.so REQUIRED)
  target_link_libraries(SluiceRuntime PUBLIC ${SLUICE_LIBRARY_${library}})
endforeach()

# The parts that stand in for the C and C++ start-up files, or refer to the one model beside them.
sluice_runtime_library(SluiceRuntimeLinked
  core/Api.cpp core/HalfBuiltins.cpp main/CxxSupport.cpp main/Main.cpp main/Profiling.cpp main/Start.S)
sluice_runtime_library(SluiceRuntimeMpi mpi/Mailbox.cpp mpi/MessageOps.cpp mpi/Mpi.cpp mpi/MpiJob.cpp mpi/Reduction.cpp)
add_library(SluiceRuntimeArchive STATIC
  $<TARGET_OBJECTS:SluiceRuntimeShared> $<TARGET_OBJECTS:SluiceRuntimeLinked> $<TARGET_OBJECTS:SluiceRuntimeMpi>)

if(TARGET SluiceCudaHeaders)
  sluice_runtime_library(SluiceRuntimeCuda
    cuda/Commands.cpp cuda/Convolutions.cpp cuda/Drawing.cpp cuda/Driver.cpp cuda/Gpu.cpp cuda/GpuStream.cpp
    cuda/Products.cpp cuda/Scanning.cpp cuda/Sorting.cpp)
  target_link_libraries(SluiceRuntimeCuda PRIVATE SluiceCudaHeaders)
  target_sources(SluiceRuntimeArchive PRIVATE $<TARGET_OBJECTS:SluiceRuntimeCuda>)
endif()
