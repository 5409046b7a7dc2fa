add_library(SluiceHeaders INTERFACE)
target_include_directories(SluiceHeaders INTERFACE include)

# The runtime is linked into users' programs, so it needs little beyond libc and libm: no libstdc++, no unwinder.
function(sluice_runtime_library name)
  add_library(${name} OBJECT ${ARGN})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PUBLIC SluiceHeaders)
  target_compile_options(${name} PRIVATE
    -ffp-contract=off -fPIC -fvisibility=hidden -ffunction-sections -fdata-sections -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=
    $<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions -fno-rtti> $<$<BOOL:${SLUICE_FUZZ}>:-O1>)
endfunction()

# The parts that stand in for the C and C++ start-up files, or refer to the one model beside them.
set(linked
  core/Api.cpp platform/CxxSupport.cpp platform/HalfBuiltins.cpp platform/Start.S program/Main.cpp program/Profiling.cpp)
# The others also run inside the compiler, for `--interpret`, and inside the tests.
file(GLOB_RECURSE shared CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  base/*.cpp core/*.cpp formats/*.cpp ops/*.cpp platform/*.cpp program/*.cpp)
list(REMOVE_ITEM shared ${linked})
sluice_runtime_library(SluiceRuntimeShared ${shared})
# Every executable holds its command line, which mostly handles text, once.
set_property(SOURCE
  formats/arrays/Inputs.cpp formats/arrays/Literal.cpp formats/arrays/Npz.cpp formats/arrays/Pictures.cpp
  formats/arrays/WholeFiles.cpp program/Arguments.cpp program/Batches.cpp program/CallState.cpp program/Calls.cpp
  program/Log.cpp program/Program.cpp program/Run.cpp program/RunFiles.cpp
  PROPERTY COMPILE_OPTIONS -Os)
add_library(SluiceRuntime STATIC)
target_link_libraries(SluiceRuntime PUBLIC SluiceRuntimeShared)

# Some ops are built on libraries. A model links one only if it calls such an op: see compiler/backend/link/OpLibraries.cpp.
find_library(SLUICE_FARMHASH_ARCHIVE libfarmhash.a REQUIRED)
target_link_libraries(SluiceRuntime PUBLIC ${SLUICE_FARMHASH_ARCHIVE})
foreach(library gif icuuc jpeg png re2 sentencepiece z)
  find_library(SLUICE_LIBRARY_${library} lib${library}.so REQUIRED)
  target_link_libraries(SluiceRuntime PUBLIC ${SLUICE_LIBRARY_${library}})
endforeach()

sluice_runtime_library(SluiceRuntimeLinked ${linked})
sluice_runtime_library(SluiceRuntimeMpi mpi/Mailbox.cpp mpi/MessageOps.cpp mpi/Mpi.cpp mpi/MpiJob.cpp mpi/Reduction.cpp)
add_library(SluiceRuntimeArchive STATIC
  $<TARGET_OBJECTS:SluiceRuntimeShared> $<TARGET_OBJECTS:SluiceRuntimeLinked> $<TARGET_OBJECTS:SluiceRuntimeMpi>)

if(TARGET SluiceCudaHeaders)
  sluice_runtime_library(SluiceRuntimeCuda
    cuda/Commands.cpp cuda/Cudnn.cpp cuda/CudnnGraphs.cpp cuda/CudnnPlan.cpp cuda/Drawing.cpp cuda/Driver.cpp
    cuda/Gpu.cpp cuda/GpuStream.cpp cuda/PlainCommands.cpp cuda/Products.cpp cuda/Scanning.cpp cuda/Sorting.cpp)
  target_link_libraries(SluiceRuntimeCuda PRIVATE SluiceCudaHeaders)
  target_sources(SluiceRuntimeArchive PRIVATE $<TARGET_OBJECTS:SluiceRuntimeCuda>)
endif()
