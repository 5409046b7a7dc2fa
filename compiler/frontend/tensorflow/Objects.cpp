#include "compiler/frontend/tensorflow/Objects.h"

#include "llvm/ADT/StringExtras.h"

namespace sluice {

using schema::ObjectGraph;

SavedObjects::SavedObjects(const ObjectGraph &objects) : objects(objects) {
  if (exists(0))
    parents[0] = {};
  for (size_t next = 0; next < parents.size(); ++next) {
    auto parent = static_cast<int32_t>(parents.begin()[next].first);
    for (const ObjectGraph::Child &child : objects.nodes(parent).children())
      if (exists(child.node_id()))
        parents.try_emplace(child.node_id(), Parent{parent, child.local_name()});
  }
  for (const ObjectGraph::NamedTrace &trace : objects.concrete_functions())
    traces[trace.key()] = &trace.value();
}

std::string SavedObjects::getCheckpointKey(int32_t variable) const {
  std::string key = ".ATTRIBUTES/VARIABLE_VALUE";
  for (int32_t object = variable; object != 0; object = parents.lookup(object).object) {
    std::string escaped = llvm::join(llvm::split(parents.lookup(object).name, '.'), "..");
    key.insert(0, llvm::join(llvm::split(escaped, '/'), ".S") + "/");
  }
  return key;
}

} // namespace sluice
