// Lookup tables that are filled once. A table is three variables: its keys, their index, and its values.
#include "compiler/lower/ops/state/Tables.h"

#include "compiler/lower/ControlFlow.h"
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/ops/array/Indexing.h"
#include "compiler/lower/ops/state/MutableTables.h"
#include "compiler/lower/ops/text/Strings.h"
#include "dialects/common/ElementTypes.h"

using namespace mlir;

namespace sluice::lower {

namespace {
class Table {
public:
  Table(Node &node, Object &table)
      : node(node), keyType(table.keyType), valueType(table.element),
        keys(declare(table, "keys", toKeys(node.emit.scalar(keyType, 0)).element())),
        index(declare(table, "index", node.emit.builder.getI64Type())),
        values(declare(table, "values", valueType)) {}

  /// The position of each key, or -1.
  Tensor find(Tensor wanted) {
    Tensor known = node.state.load(keys);
    return node.emit
        .call("table_find", {known, node.state.load(index), toKeys(wanted)},
              {{index.element, wanted.shape()}})
        .front();
  }

  Tensor getKeys() { return node.state.load(keys).to(keyType); }
  Tensor getValues() { return node.state.load(values); }
  Tensor getIndex() { return node.state.load(index); }
  Condition isEmpty() { return isEqual(select(node.state.hasValue(index), 1, 0), 0); }

  void fill(Tensor newKeys, Tensor newValues) {
    Tensor firsts = findDistinct(newKeys).firsts;
    Tensor distinct = toKeys(newKeys).gather(firsts, 0);
    Type indexType = RankedTensorType::get(ShapedType::kDynamic, index.element);
    Tensor built = node.emit.wrap(node.emit.callAllocating("table_index", distinct, indexType).front());
    Tensor positions =
        node.emit.call("table_find", {distinct, built, toKeys(newKeys)}, {{index.element, newKeys.shape()}})
            .front();
    Tensor kept = newValues.gather(firsts, 0);
    requireValues(kept, positions, newValues, "a key occurs twice, with different values");
    node.state.store(keys, distinct);
    node.state.store(values, kept);
    node.state.store(index, built);
  }

  void requireValues(Tensor stored, Tensor positions, Tensor expected, const Twine &problem) {
    Tensor agree = (positions >= 0) & areEqual(stored.gather(positions, 0), expected);
    node.emit.require(isUnequal(agree.reduceAll(Function::Min).toSizes().front(), 0), problem, {},
                      prim::Status::FailedPrecondition);
  }

  /// Reports inputs or outputs of other types than the table's.
  bool has(Type key, Type value) const {
    return (key == keyType && value == valueType) ||
           succeeded(
               node.fail("the table maps {0} to {1}", describeElement(keyType), describeElement(valueType)));
  }

  Node &node;
  Type keyType;
  Type valueType;

private:
  Object &declare(Object &table, StringRef part, Type element) {
    Object &variable = node.program.getOwnVariable(table.symbol + "/" + part, prim::Role::Table,
                                                   RankedTensorType::get(ShapedType::kDynamic, element));
    variable.isFilled = table.isFilled;
    return variable;
  }

  Object &keys;
  Object &index;
  Object &values;
};
} // namespace

template <TableUse use, Results (*lowerOnFixedTable)(Node &, Table &)>
static Results lowerTableOp(Node &node) {
  Object *object = node.object(0, Object::Kind::Table);
  if (!object)
    return {};
  if (Object *content = findTableContent(node.program, *object))
    return lowerOnMutableTable(node, use, *object, *content);
  Table table(node, *object);
  return lowerOnFixedTable(node, table);
}

SmallVector<Tensor> loadVocabulary(Node &node, size_t input) {
  Object *object = node.object(input, Object::Kind::Table);
  if (object && findTableContent(node.program, *object))
    (void)node.fail("its vocabulary must be a table that is filled only once");
  if (!object || node.emit.hasFailed())
    return {};
  Table table(node, *object);
  if (!table.has(getStringType(node.op->getContext()), node.emit.builder.getI64Type()))
    return {};
  return {table.getKeys(), table.getIndex(), table.getValues()};
}

/// Filling a table again is harmless if it changes nothing.
static Results initialize(Node &node, Table &table) {
  if (!table.has(node.input(1).element(), node.input(2).element()))
    return {};
  Size count =
      node.emit.requireEqual(node.input(1).count(), node.input(2).count(), "the numbers of keys and values");
  node.emit.require(count > 0, "the keys and the values must not be empty");
  Tensor keys = node.input(1).reshape(count);
  Tensor values = node.input(2).reshape(count);
  node.emit.when(table.isEmpty(), [&] { table.fill(keys, values); });
  table.requireValues(table.getValues(), table.find(keys), values,
                      "the table has already been filled with other data");
  return {};
}

/// `index` is the number of a column, -1 for the number of the line, or -2 for the whole line.
static Tensor readColumn(Node &node, Tensor content, int64_t index, Type element) {
  Emitter &emit = node.emit;
  Tensor delimiter = node.program.makeStrings(emit, node.text("delimiter"), {});
  Tensor cells = emit.wrap(
      emit.callAllocating("text_column",
                          {content, delimiter, emit.integer(index), emit.integer(node.integer("vocab_size"))},
                          RankedTensorType::get(ShapedType::kDynamic, content.element()))
          .front());
  if (index == -1)
    return (emit.iota(cells.count()) + emit.integer(node.integer("offset"))).to(element);
  if (isString(element))
    return cells;
  Type parsed = toKeys(emit.scalar(element, 0)).element();
  return emit.call("string_to_number", cells, {{parsed, cells.shape()}}).front().to(element);
}

static Results initializeFromFile(Node &node, Table &table) {
  if (node.text("delimiter").size() != 1 || node.integer("key_index") < -2 ||
      node.integer("value_index") < -2)
    return node.fail("it needs a delimiter of one byte, and indices from -2 on");
  node.emit.when(table.isEmpty(), [&] {
    if (Tensor content = readFile(node, 1)) {
      Tensor keys = readColumn(node, content, node.integer("key_index"), table.keyType);
      table.fill(
          keys,
          readColumn(node, content, node.integer("value_index"), table.valueType).reshape(keys.shape()));
    }
  });
  return {};
}

static Results find(Node &node, Table &table) {
  if (!table.has(node.input(1).element(), node.input(2).element()) ||
      node.input(2).rank() > node.input(1).rank())
    return node.fail("the default value must be a scalar, or have the shape of the keys");
  Tensor positions = table.find(node.input(1));
  return where(positions >= 0, table.getValues().gather(positions, 0),
               node.input(2).broadcastTo(positions.shape()));
}

static Results getSize(Node &node, Table &table) {
  LoweredValues size = emitBranch(node.state, table.isEmpty(), [&](bool isEmpty) {
    return LoweredValues{node.emit.integer(isEmpty ? 0 : table.getValues().count())};
  });
  return size.empty() ? Results() : size.front().tensor;
}

static Results exportAll(Node &node, Table &table) {
  return table.has(node.outputType(0), node.outputType(1)) ? Results{table.getKeys(), table.getValues()}
                                                           : Results();
}

ArrayRef<OpRecord> getTableOps() {
  using enum Trait;
  static constexpr OpRecord kOps[] = {
      {"InitializeTable", lowerTableOp<TableUse::Initialize, initialize>, UsesTable | FillsTable},
      {"InitializeTableFromTextFile", lowerTableOp<TableUse::Initialize, initializeFromFile>,
       UsesTable | FillsTable | readsFilesIn(1)},
      {"InitializeTableFromTextFileV2", lowerTableOp<TableUse::Initialize, initializeFromFile>,
       UsesTable | FillsTable | readsFilesIn(1)},
      {"InitializeTableV2", lowerTableOp<TableUse::Initialize, initialize>, UsesTable | FillsTable},
      {"LookupTableExport", lowerTableOp<TableUse::Export, exportAll>, OnlyReads | UsesTable},
      {"LookupTableExportV2", lowerTableOp<TableUse::Export, exportAll>, OnlyReads | UsesTable},
      {"LookupTableFind", lowerTableOp<TableUse::Find, find>, OnlyReads | UsesTable | PassesText},
      {"LookupTableFindV2", lowerTableOp<TableUse::Find, find>, OnlyReads | UsesTable | PassesText},
      {"LookupTableImport", lowerTableOp<TableUse::Import, initialize>, UsesTable | FillsTable},
      {"LookupTableImportV2", lowerTableOp<TableUse::Import, initialize>, UsesTable | FillsTable},
      {"LookupTableSize", lowerTableOp<TableUse::Size, getSize>, OnlyReads | UsesTable},
      {"LookupTableSizeV2", lowerTableOp<TableUse::Size, getSize>, OnlyReads | UsesTable},
  };
  return kOps;
}

} // namespace sluice::lower
