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
set(linked core/Api.cpp platform/CxxSupport.cpp program/Main.cpp program/Profiling.cpp)
set(linked_x86_64 platform/x86_64/HalfBuiltins.cpp platform/x86_64/Start.S)
set(linked_aarch64 platform/aarch64/Start.S)
# The others also run inside the compiler, for `--interpret`, and inside the tests.
file(GLOB_RECURSE shared CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  base/*.cpp core/*.cpp formats/*.cpp ops/*.cpp platform/*.cpp program/*.cpp)
list(REMOVE_ITEM shared ${linked})
list(FILTER shared EXCLUDE REGEX "^platform/.*/")
sluice_runtime_library(SluiceRuntimeShared ${shared} platform/${SLUICE_OWN_ARCHITECTURE}/Features.cpp)
# Every executable holds its command line, which mostly handles text, once.
set_property(SOURCE
  formats/arrays/Inputs.cpp formats/arrays/Literal.cpp formats/arrays/Npz.cpp formats/arrays/Pictures.cpp
  formats/arrays/WholeFiles.cpp program/Arguments.cpp program/Batches.cpp program/CallState.cpp program/Calls.cpp
  program/Log.cpp program/Program.cpp program/Run.cpp program/RunFiles.cpp
  PROPERTY COMPILE_OPTIONS -Os)
add_library(SluiceRuntime STATIC)
target_link_libraries(SluiceRuntime PUBLIC SluiceRuntimeShared)

# Some ops are built on libraries. The compiler uses the system's, and a model those of bundle/.
find_library(SLUICE_FARMHASH_ARCHIVE libfarmhash.a REQUIRED)
target_link_libraries(SluiceRuntime PUBLIC ${SLUICE_FARMHASH_ARCHIVE})
foreach(library gif icuuc jpeg png re2 sentencepiece z)
  find_library(SLUICE_LIBRARY_${library} lib${library}.so REQUIRED)
  target_link_libraries(SluiceRuntime PUBLIC ${SLUICE_LIBRARY_${library}})
endforeach()
target_link_options(SluiceRuntime INTERFACE LINKER:-usluice_linked_jpeg,-usluice_linked_png,-usluice_linked_zlib)

set(mpi mpi/Mailbox.cpp mpi/MessageOps.cpp mpi/Mpi.cpp mpi/MpiJob.cpp mpi/Reduction.cpp)
sluice_runtime_library(SluiceRuntimeLinked ${linked} ${linked_${SLUICE_OWN_ARCHITECTURE}})
sluice_runtime_library(SluiceRuntimeMpi ${mpi})
add_library(SluiceRuntimeArchive STATIC
  $<TARGET_OBJECTS:SluiceRuntimeShared> $<TARGET_OBJECTS:SluiceRuntimeLinked> $<TARGET_OBJECTS:SluiceRuntimeMpi>)

# All of it again for the other architecture. A `char` has a sign there too. The linter sees only what is its own.
set(other ${SLUICE_OTHER_ARCHITECTURE})
sluice_runtime_library(SluiceOtherCommon ${shared} ${linked} ${mpi})
set_target_properties(SluiceOtherCommon PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
sluice_runtime_library(SluiceOtherPlatform platform/${other}/Features.cpp ${linked_${other}})
foreach(part SluiceOtherCommon SluiceOtherPlatform)
  sluice_build_for(${part} ${other})
  target_compile_options(${part} PRIVATE -fsigned-char -fno-sanitize=all)
endforeach()
target_include_directories(SluiceOtherCommon SYSTEM PRIVATE ${SLUICE_SYSROOTS}/sentencepiece/src)
add_library(SluiceOtherRuntime STATIC $<TARGET_OBJECTS:SluiceOtherCommon> $<TARGET_OBJECTS:SluiceOtherPlatform>)

if(TARGET SluiceCudaHeaders)
  file(GLOB cuda CONFIGURE_DEPENDS cuda/*.cpp)
  sluice_runtime_library(SluiceRuntimeCuda ${cuda})
  target_link_libraries(SluiceRuntimeCuda PRIVATE SluiceCudaHeaders)
  target_sources(SluiceRuntimeArchive PRIVATE $<TARGET_OBJECTS:SluiceRuntimeCuda>)
  target_sources(SluiceOtherCommon PRIVATE ${cuda})
  # After the sysroot's, since cuDNN's headers may lie among those of this machine's C library.
  target_compile_options(SluiceOtherCommon PRIVATE "SHELL:-idirafter ${SLUICE_CUDA_ROOT}/include" "SHELL:-idirafter ${SLUICE_CUDNN_INCLUDE}")
endif()

add_subdirectory(bundle)
