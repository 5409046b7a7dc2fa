configure_file(lit/lit.site.cfg.py.in lit/lit.site.cfg.py @ONLY)
add_test(NAME lit COMMAND ${SLUICE_LLVM_ROOT}/bin/lit -sv ${CMAKE_CURRENT_BINARY_DIR}/lit)

find_package(GTest REQUIRED)

# sluice_unit_test(NAME SOURCES file... LINKS library...) tests a part of the compiler.
function(sluice_unit_test name)
  sluice_executable(${name} ${ARGN} GTest::gtest_main)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_test(NAME ${name} COMMAND ${name})
endfunction()

add_subdirectory(unit)
