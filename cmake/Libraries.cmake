# Finds LLVM and MLIR, and defines how a folder of the compiler becomes a library.

find_package(MLIR REQUIRED CONFIG)

add_library(SluiceBase INTERFACE)
target_include_directories(SluiceBase INTERFACE ${PROJECT_SOURCE_DIR})
target_include_directories(SluiceBase SYSTEM INTERFACE
  ${PROJECT_BINARY_DIR}/generated ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
target_compile_options(SluiceBase INTERFACE -fno-exceptions -fPIC "SHELL:-Xclang -fno-pch-timestamp")

# LLVM is linked statically. A package then holds only the parts that it uses, and the library that Python loads can
# hide them from another LLVM in the process. The archives go by their paths, since CMake's targets are the shared ones.
file(GLOB archives ${LLVM_LIBRARY_DIR}/liblld*.a ${LLVM_LIBRARY_DIR}/libMLIR*.a ${LLVM_LIBRARY_DIR}/libLLVM*.a
                   ${LLVM_LIBRARY_DIR}/libPolly*.a)
target_link_libraries(SluiceBase INTERFACE ${archives} z zstd)
target_link_options(SluiceBase INTERFACE LINKER:--gc-sections)

# MLIR's headers take ten seconds a file to parse, so every library shares one precompiled copy.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/Empty.cpp CONTENT "")
add_library(SluicePrecompiled OBJECT ${PROJECT_BINARY_DIR}/generated/Empty.cpp)
target_link_libraries(SluicePrecompiled PRIVATE SluiceBase)
target_precompile_headers(SluicePrecompiled PRIVATE ${PROJECT_SOURCE_DIR}/cmake/Precompiled.h)

# sluice_library(NAME [LINKS library...]) makes a library of all the sources in this folder and below, but for Main.cpp.
# Each folder is compiled as one file, because most of the time goes into the templates that its files have in common.
# So two files of one folder cannot use the same local name.
function(sluice_library name)
  cmake_parse_arguments(ARG "" "" "LINKS" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
  list(REMOVE_ITEM sources Main.cpp)
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC SluiceBase ${ARG_LINKS})
  target_precompile_headers(${name} REUSE_FROM SluicePrecompiled)
  set_target_properties(${name} PROPERTIES UNITY_BUILD ${SLUICE_UNITY} UNITY_BUILD_MODE GROUP)
  foreach(source ${sources})
    get_filename_component(folder ${name}/${source} DIRECTORY)
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_property(SOURCE ${source} PROPERTY UNITY_GROUP ${group})
  endforeach()
endfunction()

# sluice_executable(NAME SOURCES file... [LINKS library...])
function(sluice_executable name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINKS" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  target_link_libraries(${name} PRIVATE SluiceBase ${ARG_LINKS})
  target_precompile_headers(${name} REUSE_FROM SluicePrecompiled)
endfunction()

# sluice_tablegen(TARGET FILE.td OUTPUT.inc flag...) generates a file that is included by this folder's path.
function(sluice_tablegen target source output)
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  set(generated ${PROJECT_BINARY_DIR}/generated/${folder}/${output})
  get_filename_component(parent ${generated} DIRECTORY)
  file(MAKE_DIRECTORY ${parent})
  add_custom_command(
    OUTPUT ${generated}
    COMMAND ${SLUICE_LLVM_ROOT}/bin/mlir-tblgen ${ARGN} ${CMAKE_CURRENT_SOURCE_DIR}/${source}
            -I ${PROJECT_SOURCE_DIR} -I ${SLUICE_LLVM_ROOT}/include
            --write-if-changed -o ${generated} -d ${generated}.d
    DEPENDS ${source}
    DEPFILE ${generated}.d)
  target_sources(${target} PRIVATE ${generated})
endfunction()

# sluice_dialect(TARGET Name) generates the dialect, types, enums and ops that NameOps.td defines.
function(sluice_dialect target name)
  string(TOLOWER ${name} dialect)
  set(source ${name}Ops.td)
  sluice_tablegen(${target} ${source} ${name}Dialect.h.inc -gen-dialect-decls -dialect=${dialect})
  sluice_tablegen(${target} ${source} ${name}Dialect.cpp.inc -gen-dialect-defs -dialect=${dialect})
  sluice_tablegen(${target} ${source} ${name}Types.h.inc -gen-typedef-decls -typedefs-dialect=${dialect})
  sluice_tablegen(${target} ${source} ${name}Types.cpp.inc -gen-typedef-defs -typedefs-dialect=${dialect})
  sluice_tablegen(${target} ${source} ${name}Enums.h.inc -gen-enum-decls)
  sluice_tablegen(${target} ${source} ${name}Enums.cpp.inc -gen-enum-defs)
  sluice_tablegen(${target} ${source} ${name}Ops.h.inc -gen-op-decls)
  sluice_tablegen(${target} ${source} ${name}Ops.cpp.inc -gen-op-defs)
endfunction()

# sluice_passes(TARGET FOLDER Group) generates Passes.h.inc, with registerGroupPasses(), from the folder's Passes.td.
function(sluice_passes target folder group)
  sluice_tablegen(${target} ${folder}/Passes.td ${folder}/Passes.h.inc -gen-pass-decls -name ${group})
endfunction()

# sluice_embed(TARGET SOURCE file...) lets SOURCE take these files in with SLUICE_EMBED (dialects/common/Embed.h).
function(sluice_embed target source)
  foreach(file ${ARGN})
    get_filename_component(folder ${file} DIRECTORY)
    set_property(SOURCE ${source} APPEND PROPERTY COMPILE_OPTIONS -Wa,-I${folder})
  endforeach()
  set_property(SOURCE ${source} APPEND PROPERTY OBJECT_DEPENDS ${ARGN})
endfunction()
