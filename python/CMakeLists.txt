# The binary parts of the Python package. In the build folder, python/ has the whole package, for PYTHONPATH.

set(package ${PROJECT_BINARY_DIR}/python/sluice)
file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS sluice/*.py sluice/*.pyi sluice/py.typed)
foreach(source ${sources})
  get_filename_component(name ${source} NAME)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()
file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${package}/bin SYMBOLIC)

add_library(SluiceInterpreter MODULE native/Interpreter.cpp)
target_link_libraries(SluiceInterpreter PRIVATE SluiceCompiler)
target_precompile_headers(SluiceInterpreter REUSE_FROM SluicePrecompiled)
# TensorFlow or JAX may be in the same process, with an LLVM of its own. So the library holds all that it needs of ours,
# and shows none of it.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/native/Interpreter.map)
target_link_options(SluiceInterpreter PRIVATE LINKER:--version-script=${exports},--no-undefined,--as-needed)
set_target_properties(SluiceInterpreter PROPERTIES
  LINK_DEPENDS ${exports} OUTPUT_NAME sluice-interpreter LIBRARY_OUTPUT_DIRECTORY ${package}/lib)

# pip sets it. The module keeps to the stable ABI, so the headers of any of these versions serve.
find_path(Python_INCLUDE_DIR Python.h PATH_SUFFIXES python3.11 python3.12 python3.13 python3.14)
if(SKBUILD AND NOT EXISTS ${Python_INCLUDE_DIR}/Python.h)
  message(FATAL_ERROR "The headers of this Python are missing; on Debian, install python3-dev")
elseif(Python_INCLUDE_DIR)
  add_library(SluiceNative MODULE native/Dlpack.cpp native/Instance.cpp native/Module.cpp native/Tensors.cpp)
  target_include_directories(SluiceNative PRIVATE ${PROJECT_SOURCE_DIR})
  target_include_directories(SluiceNative SYSTEM PRIVATE ${Python_INCLUDE_DIR})
  target_link_libraries(SluiceNative PRIVATE SluiceHeaders)
  target_compile_definitions(SluiceNative PRIVATE Py_LIMITED_API=0x030B0000)
  set_target_properties(SluiceNative PROPERTIES
    PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so LIBRARY_OUTPUT_DIRECTORY ${package} CXX_VISIBILITY_PRESET hidden)
endif()
