find_package(Protobuf REQUIRED)

set(schema ${PROJECT_BINARY_DIR}/generated/compiler/import/Schema.pb)
add_custom_command(
  OUTPUT ${schema}.cc ${schema}.h
  COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR} --cpp_out ${PROJECT_BINARY_DIR}/generated
          ${CMAKE_CURRENT_SOURCE_DIR}/Schema.proto
  DEPENDS Schema.proto)
add_library(SluiceSchema STATIC ${schema}.cc)
target_include_directories(SluiceSchema SYSTEM PUBLIC ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(SluiceSchema PUBLIC protobuf::libprotobuf)

sluice_library(SluiceImport
  SOURCES Attributes.cpp Checkpoint.cpp CheckpointPath.cpp Collections.cpp Files.cpp Functions.cpp Import.cpp
          HeldGradients.cpp ModelFile.cpp OtherFiles.cpp Replacing.cpp WireFormat.cpp
  LINKS SluiceGraph SluiceRuntime SluiceSchema)
