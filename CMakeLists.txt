cmake_minimum_required(VERSION 3.25)

include(cmake/Toolchain.cmake)
project(Sluice VERSION 0.1.0 LANGUAGES C CXX ASM)

option(SLUICE_TESTS "Build the tests" ON)
option(SLUICE_UNITY "Compile each folder of the compiler as one file" ON)
option(SLUICE_FUZZ "Build the fuzzers, and all else for them; see tools/fuzz" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_compile_options(-Wall -Wextra -Werror=switch -Wno-unused-parameter -Wno-missing-field-initializers)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  add_compile_options(-fsigned-char)
endif()
if(SLUICE_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link,address,undefined -fno-sanitize=vptr
                      -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

include(cmake/Cuda.cmake)
include(cmake/Libraries.cmake)
include(cmake/Sysroots.cmake)

add_subdirectory(runtime)
add_subdirectory(dialects)
add_subdirectory(compiler)
add_subdirectory(tools)
add_subdirectory(python)
include(cmake/Install.cmake)

if(SLUICE_TESTS)
  enable_testing()
  add_subdirectory(test)
endif()
