# The compiler makes programs for both architectures, so the build needs the libraries of both.

set(SLUICE_OWN_ARCHITECTURE ${CMAKE_SYSTEM_PROCESSOR})
set(SLUICE_OTHER_ARCHITECTURE x86_64 aarch64)
if(NOT SLUICE_OWN_ARCHITECTURE IN_LIST SLUICE_OTHER_ARCHITECTURE)
  message(FATAL_ERROR "Sluice builds on x86_64 and aarch64, and this is ${CMAKE_SYSTEM_PROCESSOR}")
endif()
list(REMOVE_ITEM SLUICE_OTHER_ARCHITECTURE ${SLUICE_OWN_ARCHITECTURE})

set(SLUICE_SYSROOTS ${PROJECT_BINARY_DIR}/sysroots CACHE PATH "Where tools/fetch-sysroots has put its files, or is to")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS tools/fetch-sysroots)
execute_process(COMMAND bash ${PROJECT_SOURCE_DIR}/tools/fetch-sysroots ${SLUICE_SYSROOTS} COMMAND_ERROR_IS_FATAL ANY)

function(sluice_build_for target architecture)
  target_compile_options(${target} PRIVATE --target=${architecture}-linux-gnu --sysroot=${SLUICE_SYSROOTS}/${architecture})
endfunction()
