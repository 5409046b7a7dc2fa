#include "dialects/common/Usage.h"

#include "dialects/common/Processes.h"

#include <numeric>

using namespace mlir;
using sluice::runtime::BatchPlan;
using sluice::runtime::Joining;
using sluice::runtime::JoiningRule;

namespace sluice {

static constexpr std::pair<Joining, StringLiteral> kJoiningNames[] = {
    {Joining::Impossible, "impossible"}, {Joining::Last, "last"}, {Joining::RowsIfEqual, "rows_if_equal"},
    {Joining::Stack, "stack"},           {Joining::Sum, "sum"},   {Joining::Mean, "mean"},
    {Joining::Product, "product"},       {Joining::Max, "max"},   {Joining::Min, "min"}};

static void setForEntry(ModuleOp module, StringRef attribute, StringRef entry, Attribute value) {
  NamedAttrList entries(module->getAttrOfType<DictionaryAttr>(attribute));
  entries.set(entry, value);
  module->setAttr(attribute, entries.getDictionary(module.getContext()));
}

/// An entry's value is an array. Empty if there is none.
static ArrayRef<Attribute> getForEntry(ModuleOp module, StringRef attribute, StringRef entry) {
  auto entries = module->getAttrOfType<DictionaryAttr>(attribute);
  auto value = entries ? entries.getAs<ArrayAttr>(entry) : nullptr;
  return value ? value.getValue() : ArrayRef<Attribute>();
}

void setFileOrder(ModuleOp module, StringRef entry, ArrayRef<StringRef> inputs, ArrayRef<StringRef> outputs) {
  Builder builder(module);
  setForEntry(module, kFileOrderAttribute, entry,
              builder.getArrayAttr({builder.getStrArrayAttr(inputs), builder.getStrArrayAttr(outputs)}));
}

static std::vector<int32_t> sortPorts(ArrayRef<Port> ports, Attribute names) {
  llvm::StringMap<int64_t> positions;
  if (auto list = dyn_cast_or_null<ArrayAttr>(names))
    for (auto [position, name] : llvm::enumerate(list))
      if (auto text = dyn_cast<StringAttr>(name))
        positions[text] = static_cast<int64_t>(position) - std::ssize(list);
  std::vector<int32_t> order(ports.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {},
                    [&](int32_t index) { return std::pair(positions.lookup(ports[index].name), index); });
  return order;
}

void setScales(ModuleOp module, StringRef entry, const NamedScales &inputs, const NamedScales &outputs) {
  Builder builder(module);
  auto encode = [&](const NamedScales &ports) {
    NamedAttrList scales;
    for (auto [name, port] : ports)
      scales.set(name, builder.getDenseF64ArrayAttr({port.scale, static_cast<double>(port.zeroPoint)}));
    return scales.getDictionary(builder.getContext());
  };
  if (!inputs.empty() || !outputs.empty())
    setForEntry(module, kScalesAttribute, entry, builder.getArrayAttr({encode(inputs), encode(outputs)}));
}

static std::vector<runtime::PortScale> listScales(ArrayRef<Port> ports, Attribute encoded) {
  std::vector<runtime::PortScale> scales(ports.size());
  if (auto byName = dyn_cast_or_null<DictionaryAttr>(encoded))
    for (auto [port, scale] : llvm::zip_equal(ports, scales))
      if (auto pair = byName.getAs<DenseF64ArrayAttr>(port.name); pair && pair.size() == 2)
        scale = {static_cast<float>(pair[0]), static_cast<int32_t>(pair[1])};
  return scales;
}

static Attribute encodeRule(Builder &builder, JoiningRule rule) {
  if (rule.joining == Joining::Rows)
    return builder.getDictionaryAttr({{"rows_axis", builder.getI64IntegerAttr(rule.axis)},
                                      {"runs", builder.getI64IntegerAttr(rule.runs)}});
  return builder.getStringAttr(
      llvm::find_if(kJoiningNames, [&](auto named) { return named.first == rule.joining; })->second);
}

static JoiningRule decodeRule(Attribute encoded, int64_t rank) {
  if (auto fields = dyn_cast<DictionaryAttr>(encoded)) {
    auto axis = fields.getAs<IntegerAttr>("rows_axis");
    auto runs = fields.getAs<IntegerAttr>("runs");
    if (axis && runs && axis.getInt() >= 0 && axis.getInt() < rank && runs.getInt() > 0)
      return {Joining::Rows, static_cast<int32_t>(axis.getInt()), static_cast<int32_t>(runs.getInt())};
  }
  for (auto [joining, name] : kJoiningNames)
    if (auto text = dyn_cast<StringAttr>(encoded); text && text.getValue() == name)
      return {joining};
  return {};
}

void setBatchPlans(ModuleOp module, StringRef entry, ArrayRef<BatchPlan> plans) {
  Builder builder(module);
  auto encode = [&](const BatchPlan &plan) -> Attribute {
    NamedAttrList fields;
    fields.set("inputs", builder.getDenseI32ArrayAttr(plan.inputs));
    fields.set("outputs", builder.getArrayAttr(llvm::map_to_vector(
                              plan.outputs, [&](JoiningRule rule) { return encodeRule(builder, rule); })));
    if (plan.learns)
      fields.set("learns", builder.getUnitAttr());
    return fields.getDictionary(module.getContext());
  };
  setForEntry(module, kBatchesAttribute, entry, builder.getArrayAttr(llvm::map_to_vector(plans, encode)));
}

static std::vector<BatchPlan> getBatchPlans(ModuleOp module, const EntryInterface &entry) {
  std::vector<BatchPlan> plans;
  for (Attribute encoded : getForEntry(module, kBatchesAttribute, entry.name)) {
    auto fields = dyn_cast<DictionaryAttr>(encoded);
    auto inputs = fields ? fields.getAs<DenseI32ArrayAttr>("inputs") : nullptr;
    auto outputs = fields ? fields.getAs<ArrayAttr>("outputs") : nullptr;
    if (!inputs || !outputs || outputs.size() != entry.outputs.size())
      continue;
    BatchPlan &plan = plans.emplace_back(inputs.asArrayRef().vec(), fields.contains("learns"));
    for (auto [rule, port] : llvm::zip_equal(outputs, entry.outputs))
      plan.outputs.push_back(decodeRule(rule, port.type.getRank()));
  }
  return plans;
}

std::vector<runtime::EntryUsage> getUsage(ModuleOp module) {
  std::vector<runtime::EntryUsage> usage;
  for (Operation *function : getEntries(module)) {
    EntryInterface entry = getEntryInterface(function);
    if (entry.isInitializer || getProcess(function).value_or(0) > 0)
      continue;
    ArrayRef<Attribute> order = getForEntry(module, kFileOrderAttribute, entry.name);
    ArrayRef<Attribute> scales = getForEntry(module, kScalesAttribute, entry.name);
    usage.push_back({sortPorts(entry.inputs, order.empty() ? nullptr : order.front()),
                     sortPorts(entry.outputs, order.empty() ? nullptr : order.back()),
                     getBatchPlans(module, entry),
                     listScales(entry.inputs, scales.size() == 2 ? scales[0] : nullptr),
                     listScales(entry.outputs, scales.size() == 2 ? scales[1] : nullptr)});
  }
  return usage;
}

} // namespace sluice
