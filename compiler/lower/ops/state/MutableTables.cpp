#include "compiler/lower/ops/state/MutableTables.h"

#include "compiler/graph/Tables.h"
#include "compiler/graph/Variables.h"
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/ops/sparse/Groups.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/graph/Nodes.h"

using namespace mlir;

namespace sluice::lower {

/// On the declaration of a table's variable: the settings of the table's node, with its inputs among them.
static constexpr StringLiteral kSettings = "table";

namespace {
class MutableTable {
public:
  MutableTable(State &state, Object &content)
      : state(state), emit(state.emit), content(content),
        settings(content.declaration->getAttrOfType<DictionaryAttr>(kSettings)) {}

  bool isDense() const { return settings.contains("empty_key"); }
  Type getElement(StringRef name) const {
    return getLoweredElement(settings.getAs<TypeAttr>(name).getValue());
  }
  Shape getKeyShape() const {
    return isDense() ? Shape(settings.getAs<ElementsAttr>("empty_key").getShapedType().getShape()) : Shape();
  }
  Shape getValueShape() const {
    auto shape = settings.getAs<TypeAttr>("value_shape");
    return shape ? Shape(cast<TensorType>(shape.getValue()).getShape()) : Shape();
  }
  /// Null if there is no such setting.
  Tensor getConstant(StringRef name) const {
    auto value = settings.getAs<ElementsAttr>(name);
    return value ? state.program.makeConstant(emit, value) : Tensor();
  }

  /// The table, and then `arguments`.
  SmallVector<Tensor> with(ArrayRef<Tensor> arguments) const {
    SmallVector<Tensor> inputs = {state.load(content)};
    llvm::append_range(inputs, arguments);
    return inputs;
  }
  /// Runs an op that gives the table to keep.
  void replace(StringRef callee, ArrayRef<Tensor> inputs) const {
    Type type = RankedTensorType::get(*content.shape, content.element);
    state.store(content, emit.wrap(emit.callAllocating(callee, inputs, type).front()));
  }

  State &state;
  Emitter &emit;
  Object &content;
  DictionaryAttr settings;
};
} // namespace

static std::string getContentSymbol(const Object &table) { return table.symbol + "/content"; }

Object *findTableContent(Program &program, const Object &table) {
  return program.facts.findObject(getContentSymbol(table));
}

/// Adds the reserved keys of a dense table to its settings, and checks the others.
static void addDenseSettings(Node &node, NamedAttrList &settings) {
  ElementsAttr keys[2];
  // The first version has no deleted key, so the empty one stands for both.
  for (auto [key, input] :
       llvm::zip(keys, std::array{node.op->getOperand(0), node.op->getOperand(node.inputs().size() - 1)}))
    key = graph::getConstantValue(graph::skipIdentities(input));
  int64_t buckets = node.integer("initial_num_buckets");
  if (!keys[0] || !keys[1] || keys[0].getType() != keys[1].getType() ||
      keys[0].getShapedType().getRank() > 1 || keys[0].empty())
    (void)node.fail("the empty and the deleted key must be constant scalars, or vectors of one length");
  else if (node.inputs().size() > 1 && keys[0] == keys[1])
    (void)node.fail("the empty and the deleted key must differ");
  else if (buckets < 4 || buckets > SLUICE_TOO_MANY_BYTES || !llvm::isPowerOf2_64(buckets))
    (void)node.fail("initial_num_buckets must be a power of two, and at least 4");
  else if (double load = node.real("max_load_factor"); load <= 0 || load >= 1 || std::isnan(load))
    (void)node.fail("max_load_factor must be between 0 and 1");
  else
    settings.append(ArrayRef<NamedAttribute>{{"empty_key", keys[0]}, {"deleted_key", keys[1]}});
}

static Results declareContent(Node &node, const Object &table) {
  if (!table.keyType.isInteger(32) && !table.keyType.isInteger(64))
    return node.fail("its keys must be int32, int64 or strings");
  if (TensorType shape = graph::getShapeSetting(node.op, "value_shape");
      shape && (!shape.hasStaticShape() || shape.getRank() > 1))
    return node.fail("its values must be scalars, or vectors of a fixed length");
  NamedAttrList settings(graph::NodeOp(node.op).getSettings());
  if (!node.inputs().empty())
    addDenseSettings(node, settings);
  if (node.emit.hasFailed())
    return {};

  OpBuilder builder = OpBuilder::atBlockBegin(node.program.source.getBody());
  auto type = RankedTensorType::get(ShapedType::kDynamic, builder.getI64Type());
  Object &content = node.program.getOwnVariable(getContentSymbol(table), prim::Role::Table, type);
  content.declaration = graph::VariableOp::create(builder, node.emit.location, content.symbol, type, nullptr,
                                                  builder.getStringAttr(graph::getTableKey(node.op)), nullptr,
                                                  /*optional=*/false, /*frozen=*/false);
  content.declaration->setAttr(kSettings, settings.getDictionary(builder.getContext()));
  return {};
}

static Results lowerMutableTable(Node &node) {
  Object *table = node.program.getObject(node.emit, node.op);
  if (!table)
    return {};
  node.outputs.front() = refer(*table);
  if (!findTableContent(node.program, *table))
    declareContent(node, *table);
  // One that a checkpoint holds is a part of a saved object, and so it lasts.
  Object *content = findTableContent(node.program, *table);
  if (content && has(node.op, Trait::Anonymous) && !node.has(graph::kSavedKeysSetting))
    createTable(node.state, *content);
  return {};
}

void createTable(State &state, Object &content) {
  MutableTable table(state, content);
  Emitter &emit = state.emit;
  emit.setSubject(content.declaration.getLoc(), "the table '" + content.declaration.getKey()->str() + "'");
  Tensor reserved = emit.scalar(table.getElement("key_dtype"), 0).broadcastTo(Size(0));
  int64_t buckets = 0;
  double load = 0;
  if (table.isDense()) {
    reserved = concat(
        {table.getConstant("empty_key").insertAxis(0), table.getConstant("deleted_key").insertAxis(0)}, 0);
    buckets = table.settings.getAs<IntegerAttr>("initial_num_buckets").getInt();
    load = table.settings.getAs<FloatAttr>("max_load_factor").getValueAsDouble();
  }
  Tensor noValues =
      emit.scalar(table.getElement("value_dtype"), 0).broadcastTo(join(Size(0), table.getValueShape()));
  table.replace("mutable_table_new",
                {reserved, noValues, emit.integer(buckets), emit.scalar(emit.builder.getF64Type(), load)});
  if (Tensor keys = table.getConstant(graph::kSavedKeysSetting))
    table.replace("mutable_table_import", table.with({keys, table.getConstant(graph::kSavedValuesSetting)}));
}

/// The shape of the values of the keys in input 1, which are checked. Empty after an error.
static std::optional<Shape> getValuesShape(Node &node, const MutableTable &table) {
  Shape key = table.getKeyShape();
  if (!node.hasRankAtLeast(1, std::ssize(key)))
    return std::nullopt;
  Shape outer(ArrayRef(node.input(1).shape()).drop_back(key.size()));
  node.input(1).withShape(join(outer, key), "the sizes of the keys and of the table's");
  return join(outer, table.getValueShape());
}

static Results find(Node &node, const MutableTable &table) {
  std::optional<Shape> shape = getValuesShape(node, table);
  Tensor fallback = node.input(2);
  if (!shape)
    return {};
  if (fallback.rank() != std::ssize(*shape) && !node.hasRank(2, std::ssize(table.getValueShape())))
    return {};
  fallback = fallback.withShape(ArrayRef(*shape).take_back(fallback.rank()),
                                "the sizes of the default and the values");
  return node.emit
      .call("mutable_table_find", table.with({node.input(1), fallback.broadcastTo(*shape)}),
            {{fallback.element(), *shape}})
      .front();
}

static Results exportAll(Node &node, const MutableTable &table) {
  auto getType = [&](size_t output, const Shape &row) {
    SmallVector<int64_t> shape = {ShapedType::kDynamic};
    if (table.isDense() || !row.empty())
      shape.push_back(product(row).getStatic());
    return RankedTensorType::get(shape, node.outputType(output));
  };
  ValueRange parts =
      node.emit.callAllocating("mutable_table_export", table.with({}),
                               {getType(0, table.getKeyShape()), getType(1, table.getValueShape())});
  Tensor keys = node.emit.wrap(parts[0]);
  return {keys, node.emit.wrap(parts[1]).withSize(0, keys.size(0), "the numbers of keys and values")};
}

/// Whether the keys and values that the node takes or gives have the table's types.
static bool hasTableTypes(Node &node, const Object &table) {
  SmallVector<Type> types = llvm::map_to_vector(node.inputs().drop_front(), std::mem_fn(&Tensor::element));
  if (node.outputs.size() == 2)
    types = {node.outputType(0), node.outputType(1)};
  return ArrayRef(types) == ArrayRef({table.keyType, table.element}).take_front(types.size());
}

Results lowerOnMutableTable(Node &node, TableUse use, const Object &table, Object &content) {
  if (use == TableUse::Initialize)
    return node.fail("a mutable table cannot be initialized");
  if (!hasTableTypes(node, table))
    return node.fail("the table maps {0} to {1}", describeElement(table.keyType),
                     describeElement(table.element));
  MutableTable view(node.state, content);
  if (use == TableUse::Find)
    return find(node, view);
  if (use == TableUse::Export)
    return exportAll(node, view);
  if (use == TableUse::Size)
    return node.emit.call("mutable_table_size", view.with({}), {{node.outputType(), {}}}).front();
  if (use == TableUse::Import) {
    view.replace("mutable_table_import", view.with(node.inputs().drop_front()));
  } else if (std::optional<Shape> shape = getValuesShape(node, view); use == TableUse::Remove) {
    view.replace("mutable_table_remove", view.with(node.input(1)));
  } else if (shape && node.hasRank(2, std::ssize(*shape))) {
    Tensor values = node.input(2).withShape(*shape, "the sizes of the keys and the values");
    view.replace("mutable_table_insert", view.with({node.input(1), values}));
  }
  return {};
}

template <TableUse use>
static Results lowerChange(Node &node) {
  Object *table = node.object(0, Object::Kind::Table);
  Object *content = table ? findTableContent(node.program, *table) : nullptr;
  if (table && !content)
    node.emit.require(false, "the table is not a mutable one", {}, prim::Status::Unimplemented);
  return content ? lowerOnMutableTable(node, use, *table, *content) : Results();
}

ArrayRef<OpRecord> getMutableTableOps() {
  using enum Trait;
  static constexpr StringLiteral kOrder = "An export lists the entries in another order than TensorFlow's";
  static constexpr StringLiteral kDense = "The reserved keys must be constants. An export may have fewer "
                                          "buckets than TensorFlow's, in another order";
  static constexpr OpRecord kOps[] = {
      {"AnonymousMutableDenseHashTable", lowerMutableTable, DeclaresMutableTable | Anonymous},
      {"AnonymousMutableHashTable", lowerMutableTable, DeclaresMutableTable | Anonymous},
      {"AnonymousMutableHashTableOfTensors", lowerMutableTable, DeclaresMutableTable | Anonymous},
      {"LookupTableInsert", lowerChange<TableUse::Insert>, UsesTable},
      {"LookupTableInsertV2", lowerChange<TableUse::Insert>, UsesTable},
      {"LookupTableRemoveV2", lowerChange<TableUse::Remove>, UsesTable},
      {"MutableDenseHashTable", lowerMutableTable, DeclaresMutableTable, kDense},
      {"MutableDenseHashTableV2", lowerMutableTable, DeclaresMutableTable, kDense},
      {"MutableHashTable", lowerMutableTable, DeclaresMutableTable, kOrder},
      {"MutableHashTableOfTensors", lowerMutableTable, DeclaresMutableTable, kOrder},
      {"MutableHashTableOfTensorsV2", lowerMutableTable, DeclaresMutableTable, kOrder},
      {"MutableHashTableV2", lowerMutableTable, DeclaresMutableTable, kOrder},
  };
  return kOps;
}

} // namespace sluice::lower
