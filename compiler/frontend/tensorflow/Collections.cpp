#include "compiler/frontend/tensorflow/Collections.h"

#include "compiler/frontend/tensorflow/Protobuf.h"
#include "compiler/support/Files.h"
#include "dialects/graph/Nodes.h"

#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace sluice {

template <typename Item>
static std::vector<Item> listItems(const schema::MetaGraph &meta, StringRef key) {
  std::vector<Item> items;
  for (const schema::MetaGraph::NamedCollection &collection : meta.collection_def())
    for (const std::string &bytes : collection.value().bytes_list().value())
      if (Item item; collection.key() == key && parseBinary(bytes, item))
        items.push_back(item);
  return items;
}

/// TensorFlow 1 has a collection of all variables, and one of the trainable ones.
static void addUnlisted(const schema::MetaGraph &meta, std::vector<std::string> &untrainable) {
  StringSet<> trainable;
  for (const schema::Variable &variable : listItems<schema::Variable>(meta, "trainable_variables"))
    trainable.insert(variable.variable_name());
  for (const schema::Variable &variable : listItems<schema::Variable>(meta, "variables"))
    if (!trainable.contains(variable.variable_name()))
      untrainable.push_back(graph::parseTensorName(variable.variable_name()).node.str());
}

/// TensorFlow 2 marks its objects. Their nodes have their names, with a number where those are not unique.
static void addUnmarked(const schema::MetaGraph &meta, std::vector<std::string> &untrainable) {
  llvm::StringMap<bool> isTrainable;
  for (const schema::ObjectGraph::Object &object : meta.object_graph_def().nodes())
    if (object.has_variable())
      isTrainable[object.variable().name()] |= object.variable().trainable();
  for (const schema::Node &node : meta.graph_def().node()) {
    StringRef name = node.name();
    if (!isTrainable.contains(name))
      name = name.rtrim("0123456789").rtrim('_');
    if (node.op() == "VarHandleOp" && isTrainable.contains(name) && !isTrainable.lookup(name))
      untrainable.push_back(node.name());
  }
}

void importCollections(const schema::MetaGraph &meta, ImportedModel &model) {
  addUnlisted(meta, model.untrainable);
  addUnmarked(meta, model.untrainable);
  for (const schema::QueueRunner &runner : listItems<schema::QueueRunner>(meta, "queue_runners"))
    for (const std::string &enqueue : runner.enqueue_op_name())
      model.runners.push_back({runner.queue_name(), enqueue});
  for (const schema::Variable &variable : listItems<schema::Variable>(meta, "local_variables"))
    model.localInitializers.push_back(variable.initializer_name());
}

} // namespace sluice
