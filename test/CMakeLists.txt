configure_file(lit/lit.site.cfg.py.in lit/lit.site.cfg.py @ONLY)
add_test(NAME lit COMMAND ${SLUICE_LLVM_ROOT}/bin/lit -sv ${CMAKE_CURRENT_BINARY_DIR}/lit)

if(TARGET SluiceCudaHeaders)
  add_subdirectory(cuda-stand-in)
endif()

find_package(GTest REQUIRED)
add_subdirectory(fuzz)
add_subdirectory(unit)
