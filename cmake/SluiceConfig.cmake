# What find_package(Sluice) loads: the targets Sluice::Compiler and Sluice::Headers, and sluice_add_model.

if(CMAKE_VERSION VERSION_LESS 3.21)
  set(Sluice_FOUND FALSE)
  set(Sluice_NOT_FOUND_MESSAGE "Sluice needs CMake 3.21 or newer")
  return()
endif()
cmake_policy(VERSION 3.21)

if(NOT TARGET Sluice::Compiler)
  get_filename_component(_sluice_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_executable(Sluice::Compiler IMPORTED)
  set_target_properties(Sluice::Compiler PROPERTIES IMPORTED_LOCATION "${_sluice_prefix}/bin/sluice")
  add_library(Sluice::Headers INTERFACE IMPORTED)
  set_target_properties(Sluice::Headers PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${_sluice_prefix}/include")
  unset(_sluice_prefix)
endif()

# sluice_add_model(TARGET MODEL path [NAME name] [ALLOW_FILE_READS]
#                  [QUANTIZE scheme [CALIBRATE path] [KEEP_FLOAT pattern...]] [FLAGS flag...])
# Makes a static library with the header NAME.h. NAME is also the prefix of its functions, and by default TARGET.
function(sluice_add_model target)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "ALLOW_FILE_READS" "MODEL;NAME;QUANTIZE;CALIBRATE" "KEEP_FLOAT;FLAGS")
  if(NOT ARG_MODEL OR ARG_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "usage: sluice_add_model(TARGET MODEL path [NAME name] [ALLOW_FILE_READS] "
                        "[QUANTIZE scheme [CALIBRATE path] [KEEP_FLOAT pattern...]] [FLAGS flag...])")
  endif()
  if(NOT ARG_NAME)
    string(MAKE_C_IDENTIFIER "${target}" ARG_NAME)
  endif()
  if(ARG_ALLOW_FILE_READS)
    list(APPEND ARG_FLAGS --allow-file-reads)
  endif()
  if(ARG_QUANTIZE)
    list(APPEND ARG_FLAGS --quantize "${ARG_QUANTIZE}")
  endif()
  if(ARG_CALIBRATE)
    list(APPEND ARG_FLAGS --calibrate "${ARG_CALIBRATE}")
  endif()
  foreach(pattern IN LISTS ARG_KEEP_FLOAT)
    list(APPEND ARG_FLAGS --keep-float "${pattern}")
  endforeach()
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}.sluice")
  set(stem "${folder}/${ARG_NAME}")
  add_custom_command(
    OUTPUT "${stem}.o" "${stem}.h"
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${folder}"
    COMMAND Sluice::Compiler compile "${ARG_MODEL}" ${ARG_FLAGS} --name "${ARG_NAME}" --depfile "${stem}.d" -o "${stem}.o"
    DEPENDS Sluice::Compiler
    DEPFILE "${stem}.d"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMENT "Compiling the model ${ARG_MODEL}"
    VERBATIM)
  add_library(${target} STATIC "${stem}.o" "${stem}.h")
  get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
  if("C" IN_LIST languages)
    set_target_properties(${target} PROPERTIES LINKER_LANGUAGE C)
  else()
    set_target_properties(${target} PROPERTIES LINKER_LANGUAGE CXX)
  endif()
  target_include_directories(${target} INTERFACE "$<BUILD_INTERFACE:${folder}>")
  target_link_libraries(${target} INTERFACE Sluice::Headers m pthread ${CMAKE_DL_LIBS})
endfunction()
