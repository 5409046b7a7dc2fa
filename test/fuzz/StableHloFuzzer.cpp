// Reads and lowers a StableHLO module that takes a matrix of float32, and gives one.
#include "compiler/frontend/tensorflow/Schema.pb.h"
#include "test/fuzz/Scratch.h"
#include "tools/sluice/Driver.h"

using namespace sluice;

static schema::AttrValue &addAttribute(schema::Node &node, const char *key) {
  schema::Node::Attr &attribute = *node.add_attr();
  attribute.set_key(key);
  return *attribute.mutable_value();
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  schema::Graph graph;
  schema::Node &input = *graph.add_node();
  input.set_name("x");
  input.set_op("Placeholder");
  addAttribute(input, "dtype").set_type(schema::DT_FLOAT);
  schema::Node &call = *graph.add_node();
  call.set_name("y");
  call.set_op("XlaCallModule");
  call.add_input("x");
  addAttribute(call, "module").set_s(data, size);
  for (const char *types : {"Tin", "Tout"})
    addAttribute(call, types).mutable_list()->add_type(schema::DT_FLOAT);
  runCommand({"compile", fuzz::writeScratchFile("graph.pb", graph.SerializeAsString()), "--feed=x=?x6",
              "--fetch=y", "--stop-after=lower", "-o", fuzz::getScratchPath("graph.mlir")});
  return 0;
}
