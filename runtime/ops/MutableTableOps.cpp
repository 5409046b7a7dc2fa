// The ops on mutable tables. The table is input 0, which the compiler has just loaded from its variable. An
// op that changes it may do so in place, and gives the table to store.
#include "runtime/core/Instance.h"
#include "runtime/core/MutableTable.h"
#include "runtime/ops/Call.h"

using namespace sluice::runtime;

static MutableTable &getTable(const Call &call) {
  return *static_cast<MutableTable *>(call.getInput(0).data);
}

static Cells getCells(const Call &call, int64_t input) {
  return {call.context.instance.model, call.getInput(input)};
}

static bool giveTable(Call &call, MutableTable *table) {
  int64_t words = table ? table->countWords() : 0;
  return call.give(0, call.context.hold(table), {&words, 1});
}

/// Runs `visit` on each key of input 1, unless a dense table forbids one of them.
template <typename Visit>
static bool forEachKey(Call &call, Visit visit) {
  Cells keys = getCells(call, 1);
  int64_t count = getTable(call).countKeys(keys.tensor);
  for (int64_t row = 0; row < count; ++row)
    if (getTable(call).isReserved(keys, row))
      return call.fail(SLUICE_INVALID_ARGUMENT, "the empty key and the deleted key cannot be used as keys");
  for (int64_t row = 0; row < count; ++row)
    visit(keys, row);
  return true;
}

/// Makes the strings of a tensor outlast the table's next change.
static bool copyStrings(Call &call, const sluice_view &tensor) {
  std::span handles(static_cast<StringHandle *>(tensor.data),
                    tensor.dtype == SLUICE_STRING ? countElements(tensor.shape, tensor.rank) : 0);
  return std::ranges::all_of(handles, [&](StringHandle &handle) {
    return call.makeString(getString(call.context.instance.model, handle), handle);
  });
}

/// Takes a tensor of keys and one of values, whose rows show the table's types, and the least number and the
/// f64 highest load of the buckets. The rows of the keys are those that are reserved.
SLUICE_OP(mutable_table_new) {
  MutableTable::Layout layout = {.leastBuckets = call.integer(2), .mostLoad = call.input<double>(3).front()};
  for (int64_t part = 0; part < 2; ++part) {
    const sluice_view &rows = call.getInput(part);
    layout.types[part] = {.dtype = rows.dtype, .rank = rows.rank - 1};
    std::ranges::copy(getShape(rows).subspan(1), layout.types[part].shape);
  }
  BufferPool &pool = call.context.buffers;
  MutableTable *empty = MutableTable::create(pool, layout);
  Cells reserved = getCells(call, 0);
  MutableTable *table = empty ? empty->makeRoom(pool, reserved, getCells(call, 1)) : nullptr;
  if (empty)
    pool.release(empty);
  for (int64_t row = 0; table && row < reserved.tensor.shape[0]; ++row)
    table->append(reserved, row);
  return giveTable(call, table);
}

SLUICE_OP(mutable_table_size) {
  call.output<int64_t>(0).front() = getTable(call).size();
  return true;
}

/// Takes keys, and a default value for each. Gives their values.
SLUICE_OP(mutable_table_find) {
  const MutableTable &table = getTable(call);
  const sluice_view &values = call.getOutput(0);
  int64_t width = table.getWidth(MutableTable::Value);
  auto *data = static_cast<char *>(values.data);
  std::copy_n(static_cast<const char *>(call.getInput(2).data),
              countBytes(values.dtype, values.shape, values.rank), data);
  bool hasMemory = true;
  auto copyValue = [&](const Cells &keys, int64_t row) {
    int64_t entry = table.find(keys, row);
    for (int64_t column = 0; hasMemory && entry >= 0 && column < width; ++column) {
      std::string_view cell = table.getCell(entry, MutableTable::Value, column);
      if (values.dtype == SLUICE_STRING)
        hasMemory = call.makeString(cell, call.output<StringHandle>(0)[row * width + column]);
      else
        std::ranges::copy(cell, data + (row * width + column) * cell.size());
    }
  };
  return forEachKey(call, copyValue) && hasMemory;
}

/// Takes keys and as many values.
SLUICE_OP(mutable_table_insert) {
  Cells values = getCells(call, 2);
  MutableTable *table = getTable(call).makeRoom(call.context.buffers, getCells(call, 1), values);
  return giveTable(call, table) &&
         forEachKey(call, [&](const Cells &keys, int64_t row) { table->insert(keys, values, row); });
}

/// Takes keys.
SLUICE_OP(mutable_table_remove) {
  MutableTable &table = getTable(call);
  retainBuffer(&table);
  return giveTable(call, &table) &&
         forEachKey(call, [&](const Cells &keys, int64_t row) { table.remove(keys, row); });
}

/// Takes all the keys and values that the table is to have.
SLUICE_OP(mutable_table_import) {
  if (!getTable(call).fit(call.getInput(1), call.getInput(2)))
    return call.fail(SLUICE_INVALID_ARGUMENT,
                     "it needs one value of the table's type and shape for each key");
  return giveTable(call, getTable(call).import(call.context.buffers, getCells(call, 1), getCells(call, 2)));
}

/// Gives the keys and the values.
SLUICE_OP(mutable_table_export) {
  return std::ranges::all_of(
      std::array{MutableTable::Key, MutableTable::Value}, [&](MutableTable::Part part) {
        MutableTable::Type type;
        void *rows = call.context.hold(getTable(call).exportPart(call.context.buffers, part, type));
        return call.give(part, rows, {type.shape, type.shape + type.rank}) &&
               copyStrings(call, call.getOutput(part));
      });
}
