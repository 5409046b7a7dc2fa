# One library, of which a program takes what it uses. test/layers.txt says which folder may include which.
# SentencePiece's library exports an older copy of protobuf. So ours is linked statically, before that, and hidden from it.
find_package(Protobuf REQUIRED)
find_library(SLUICE_PROTOBUF_ARCHIVE libprotobuf.a REQUIRED)

add_library(SluiceSchema STATIC)
foreach(schema frontend/tensorflow/Schema lower/ops/text/Messages)
  set(generated ${PROJECT_BINARY_DIR}/generated/compiler/${schema}.pb)
  add_custom_command(
    OUTPUT ${generated}.cc ${generated}.h
    COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR} --cpp_out ${PROJECT_BINARY_DIR}/generated
      ${CMAKE_CURRENT_SOURCE_DIR}/${schema}.proto
    DEPENDS ${schema}.proto)
  target_sources(SluiceSchema PRIVATE ${generated}.cc)
endforeach()
target_include_directories(SluiceSchema SYSTEM PUBLIC ${PROJECT_BINARY_DIR}/generated ${Protobuf_INCLUDE_DIRS})
target_link_libraries(SluiceSchema PUBLIC ${SLUICE_PROTOBUF_ARCHIVE})
target_link_options(SluiceSchema INTERFACE ${SLUICE_PROTOBUF_ARCHIVE} LINKER:--exclude-libs=libprotobuf.a)

# The shared library of HDF5 would bring in dozens of others, for reading from the network.
add_library(SluiceHdf5 INTERFACE)
foreach(library hdf5_hl hdf5 sz aec)
  find_library(SLUICE_ARCHIVE_${library} lib${library}.a PATH_SUFFIXES hdf5/serial REQUIRED)
  target_link_libraries(SluiceHdf5 INTERFACE ${SLUICE_ARCHIVE_${library}})
endforeach()
find_path(SLUICE_HDF5_HEADERS hdf5.h PATH_SUFFIXES hdf5/serial REQUIRED)
target_include_directories(SluiceHdf5 SYSTEM INTERFACE ${SLUICE_HDF5_HEADERS})
target_link_libraries(SluiceHdf5 INTERFACE z)
find_library(SLUICE_ZIP_LIBRARY zip REQUIRED)
find_library(SLUICE_FLATBUFFERS_ARCHIVE libflatbuffers.a REQUIRED)

sluice_library(SluiceCompiler
  LINKS SluiceExec SluiceGraph SluiceRuntime SluiceSchema SluiceHdf5 ${SLUICE_ZIP_LIBRARY}
    ${SLUICE_FLATBUFFERS_ARCHIVE} ${CMAKE_DL_LIBS})
sluice_passes(SluiceCompiler graph Graph)
sluice_passes(SluiceCompiler lower Lower)
sluice_passes(SluiceCompiler prim/autodiff Autodiff)
sluice_passes(SluiceCompiler prim/simplify Simplify)
sluice_passes(SluiceCompiler prim/quantize Quantize)
sluice_passes(SluiceCompiler prim/distribute Distribute)
sluice_passes(SluiceCompiler schedule Schedule)
sluice_passes(SluiceCompiler backend/host Host)
sluice_passes(SluiceCompiler backend/cpu Cpu)
sluice_passes(SluiceCompiler backend/cuda Cuda)

sluice_embed(SluiceCompiler frontend/stablehlo/Vhlo.cpp ${CMAKE_CURRENT_SOURCE_DIR}/frontend/stablehlo/properties.txt)

file(GLOB kernels CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/runtime/cuda/kernels/*)
sluice_embed(SluiceCompiler backend/cuda/toolkit/Nvrtc.cpp ${kernels})
set_property(SOURCE backend/cuda/toolkit/Toolkit.cpp PROPERTY COMPILE_DEFINITIONS SLUICE_CUDA_ROOT="${SLUICE_CUDA_FOUND_ROOT}")

add_dependencies(SluiceCompiler SluiceBundles)
sluice_embed(SluiceCompiler backend/link/Header.cpp ${PROJECT_SOURCE_DIR}/runtime/include/sluice.h)
sluice_embed(SluiceCompiler backend/link/Bundle.cpp
  ${PROJECT_BINARY_DIR}/runtime/x86_64.bundle ${PROJECT_BINARY_DIR}/runtime/aarch64.bundle)
