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
  core/Buffers.cpp core/Context.cpp core/CpuFeatures.cpp core/Error.cpp core/Instance.cpp core/Memory.cpp
  core/Tensors.cpp core/ThreadPool.cpp
  main/Arguments.cpp main/Array.cpp main/Literal.cpp main/Npy.cpp main/Program.cpp
  ops/NonMaxSuppression.cpp ops/Ops.cpp ops/TopK.cpp)
add_library(SluiceRuntime STATIC)
target_link_libraries(SluiceRuntime PUBLIC SluiceRuntimeShared)

# The parts that stand in for the C and C++ start-up files, or refer to the one model beside them.
sluice_runtime_library(SluiceRuntimeLinked
  core/Api.cpp core/HalfBuiltins.cpp main/CxxSupport.cpp main/Main.cpp main/Start.S)
add_library(SluiceRuntimeArchive STATIC $<TARGET_OBJECTS:SluiceRuntimeShared> $<TARGET_OBJECTS:SluiceRuntimeLinked>)
