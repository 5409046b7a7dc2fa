#include "runtime/core/SaveRestore.h"

#include "runtime/base/Error.h"
#include "runtime/core/Instance.h"
#include "runtime/core/MissingState.h"
#include "runtime/core/MutableTable.h"
#include "runtime/core/ReplicaPlaces.h"
#include "runtime/core/Strings.h"
#include "runtime/formats/Crc32c.h"
#include "runtime/formats/SavedStrings.h"
#include "runtime/formats/Slices.h"
#include "runtime/formats/StateFile.h"

namespace sluice::runtime {

static std::span<const sluice_variable> getVariables(const sluice_model &model) {
  return {model.variables, static_cast<size_t>(model.variable_count)};
}

static bool isMutable(const sluice_variable &variable) {
  return variable.role == SLUICE_VARIABLE_SAVED || variable.role == SLUICE_VARIABLE_OPTIONAL;
}

static bool isMutableTable(const sluice_variable &variable) {
  return variable.role == SLUICE_VARIABLE_TABLE && variable.key && *variable.key;
}

/// A checkpoint holds a mutable table as two tensors.
static Message getPartKey(const sluice_variable &table, MutableTable::Part part) {
  return Message().append("%s-%s", table.key, part == MutableTable::Key ? "keys" : "values");
}

static Slice getPartition(const sluice_variable &variable, const int64_t *sizes) {
  return {variable.partition, variable.partition + variable.info.rank, sizes, variable.info.rank};
}

/// Adds those of `others` whose keys the bundle lacks, and sorts it.
static bool addMissing(Bundle &bundle, std::span<const sluice_saved_tensor> others) {
  Vector<const sluice_saved_tensor *> missing(bundle.allocator);
  bundle.sort();
  for (const sluice_saved_tensor &tensor : others)
    if (!bundle.find(tensor.key) && !missing.push(&tensor))
      return false;
  for (const sluice_saved_tensor *tensor : missing)
    if (!bundle.tensors.push(*tensor))
      return false;
  bundle.sort();
  return true;
}

/// Adds the tensors that a save passes on unchanged. A restored one wins over the one that was compiled in.
static bool addPassedOn(Bundle &bundle, const sluice_instance &instance) {
  return addMissing(bundle, instance.carried.tensors) &&
         addMissing(bundle, std::span(instance.model.kept, instance.model.kept_count));
}

static bool addWhole(Bundle &bundle, const sluice_model &model, const sluice_variable &declared,
                     const Variable &variable) {
  std::span<const int64_t> shape = variable.getShape(declared.info);
  sluice_saved_tensor tensor = {.key = declared.key,
                                .shape = shape.data(),
                                .rank = static_cast<int32_t>(shape.size()),
                                .dtype = declared.info.dtype};
  if (tensor.dtype != SLUICE_STRING) {
    tensor.data = static_cast<const char *>(variable.buffer);
    tensor.bytes = countBytes(tensor.dtype, tensor.shape, tensor.rank);
    tensor.crc = computeMaskedCrc32c({tensor.data, tensor.data + tensor.bytes});
    return bundle.tensors.push(tensor);
  }
  Vector<std::string_view> strings(bundle.allocator);
  for (StringHandle handle :
       std::span(static_cast<StringHandle *>(variable.buffer), countElements(tensor.shape, tensor.rank)))
    if (!strings.push(getString(model, handle)))
      return false;
  return encodeStrings(strings, bundle.allocator, bundle.memory, tensor) && bundle.tensors.push(tensor);
}

static bool addTable(Bundle &bundle, const sluice_model &model, const sluice_variable &declared,
                     const MutableTable &table) {
  BufferPool pool(bundle.allocator);
  for (MutableTable::Part part : {MutableTable::Key, MutableTable::Value}) {
    MutableTable::Type type;
    Variable rows = {.buffer = table.exportPart(pool, part, type)};
    if (!rows.buffer)
      return false;
    std::ranges::copy(type.shape, rows.shape);
    Message key = getPartKey(declared, part);
    sluice_variable description = {.info = {.rank = type.rank, .dtype = type.dtype}, .key = key.text()};
    bool isAdded = addWhole(bundle, model, description, rows) && bundle.addCopy(bundle.tensors.pop());
    pool.release(rows.buffer);
    if (!isAdded)
      return false;
  }
  return true;
}

/// Partitions are saved as one tensor, which TensorFlow cuts again when it restores them. Those that the
/// program does not change come from `rest`.
static sluice_status addPartitioned(Bundle &bundle, const sluice_model &model, const Variables &values,
                                    const sluice_variable &first, const Bundle &rest) {
  sluice_saved_tensor tensor = {
      .key = first.key, .shape = first.partition, .rank = first.info.rank, .dtype = first.info.dtype};
  tensor.bytes = countBytes(tensor.dtype, tensor.shape, tensor.rank);
  char *data = bundle.memory.allocate(tensor.bytes);
  if (!data)
    return SLUICE_RESOURCE_EXHAUSTED;
  const sluice_saved_tensor *earlier = rest.find(first.key);
  int64_t covered = earlier && earlier->bytes == tensor.bytes ? tensor.bytes : 0;
  std::copy_n(earlier ? earlier->data : data, covered, data);
  for (const sluice_variable &part : getVariables(model)) {
    const Variable &variable = values[&part - model.variables];
    if (!part.partition || !variable.buffer || std::strcmp(part.key, first.key) != 0)
      continue;
    Slice slice = getPartition(part, variable.shape);
    if (!slice.isInside())
      return fail(SLUICE_INVALID_ARGUMENT, "variable '%s' has outgrown its partition", part.info.name);
    slice.copyIntoWhole(static_cast<const char *>(variable.buffer), data, getDTypeBytes(tensor.dtype));
    covered += slice.countElements() * getDTypeBytes(tensor.dtype);
  }
  if (covered < tensor.bytes)
    return fail(SLUICE_FAILED_PRECONDITION, "the program holds only some partitions of '%s'", first.key);
  tensor.data = data;
  tensor.crc = computeMaskedCrc32c({data, data + tensor.bytes});
  return addMissing(bundle, {&tensor, 1}) ? SLUICE_OK : SLUICE_RESOURCE_EXHAUSTED;
}

/// Gives `values` the instance's variables, all on the host.
static sluice_status fetchValues(const sluice_instance &instance, Variables &values) {
  if (!values.create(instance.model.variable_count))
    return SLUICE_RESOURCE_EXHAUSTED;
  for (int32_t index = 0; index < instance.model.variable_count; ++index) {
    const Variable &variable = instance.variables[index];
    if (!variable.buffer)
      continue;
    if (!isOnDevice(variable.buffer)) {
      values[index] = variable;
      retainBuffer(variable.buffer);
    } else if (sluice_status status = copyVariable(instance, instance.model.variables[index].info, variable,
                                                   Direction::Download, values[index])) {
      return status;
    }
  }
  return SLUICE_OK;
}

static sluice_status refuseFrozen(const sluice_variable &variable) {
  return fail(SLUICE_FAILED_PRECONDITION,
              "variable '%s' is frozen, so the program cannot save it; compile with --mutable '%s'",
              variable.info.name, variable.info.name);
}

static sluice_status collect(const sluice_instance &instance, const Variables &values, Bundle &bundle) {
  const sluice_model &model = instance.model;
  Bundle rest(instance.allocator);
  if (!addPassedOn(rest, instance))
    return SLUICE_RESOURCE_EXHAUSTED;
  for (const sluice_variable &declared : getVariables(model)) {
    const Variable &variable = values[&declared - model.variables];
    if (declared.role == SLUICE_VARIABLE_FROZEN && !rest.find(declared.key))
      return refuseFrozen(declared);
    if (declared.role == SLUICE_VARIABLE_SAVED && !variable.buffer)
      return fail(SLUICE_FAILED_PRECONDITION, "variable '%s' has no value to save", declared.info.name);
    if (isMutable(declared) && variable.buffer && !declared.partition &&
        !addWhole(bundle, model, declared, variable))
      return SLUICE_RESOURCE_EXHAUSTED;
    if (isMutableTable(declared) &&
        !addTable(bundle, model, declared, *static_cast<const MutableTable *>(variable.buffer)))
      return SLUICE_RESOURCE_EXHAUSTED;
  }
  bundle.sort();
  for (const sluice_variable &declared : getVariables(model))
    if (isMutable(declared) && declared.partition && !bundle.find(declared.key))
      if (sluice_status status = addPartitioned(bundle, model, values, declared, rest))
        return status;
  return addMissing(bundle, rest.tensors) ? SLUICE_OK : SLUICE_RESOURCE_EXHAUSTED;
}

/// A checkpoint beside a folder of its name would give that name two meanings for a restore.
static sluice_status checkPrefix(const Path &prefix) {
  if (prefix.getName().empty())
    return fail(SLUICE_INVALID_ARGUMENT, "a checkpoint's prefix must end in a name, as in run/model.ckpt");
  if (prefix.isFolder())
    return fail(SLUICE_INVALID_ARGUMENT, "%s is a folder; name a checkpoint in it, as in %s/model.ckpt",
                prefix.text(), prefix.text());
  return SLUICE_OK;
}

sluice_status prepareSave(const sluice_instance &instance, const char *prefix) {
  Path path("%s", prefix);
  if (sluice_status status = checkPrefix(path))
    return status;
  makeFolders(path.getFolder());
  for (const Path &file : {getIndexPath(path), getDataPath(path, 0, 1), getStatePath(path)})
    if (sluice_status status = checkWritable(file))
      return status;
  Bundle rest(instance.allocator);
  if (!addPassedOn(rest, instance))
    return SLUICE_RESOURCE_EXHAUSTED;
  for (const sluice_variable &declared : getVariables(instance.model))
    if (declared.role == SLUICE_VARIABLE_FROZEN && !rest.find(declared.key))
      return refuseFrozen(declared);
  return SLUICE_OK;
}

/// Adds what a replica's own pipeline consists of, beside its queues and readers.
static bool addPipelineVariables(Bundle &bundle, const sluice_model &model, const Variables &values) {
  return std::ranges::all_of(getVariables(model), [&](const sluice_variable &declared) {
    const Variable &variable = values[&declared - model.variables];
    return !isMutable(declared) || !variable.buffer || declared.info.dtype == SLUICE_STRING ||
           !mayDifferOnReplicas(declared.key) || addWhole(bundle, model, declared, variable);
  });
}

/// Process 0 writes for all. The other processes' memory is in use until the round ends.
static sluice_status save(sluice_instance &instance, const Path &path, bool becomesLatest, Variables &values,
                          Bundle &bundle) {
  if (sluice_status status = checkPrefix(path))
    return status;
  if (sluice_status status = fetchValues(instance, values))
    return status;
  if (sluice_status status = instance.job ? instance.job->gather(values) : SLUICE_OK)
    return status;
  if (!instance.resources.save(bundle) ||
      (instance.getRank() > 0 && !addPipelineVariables(bundle, instance.model, values)))
    return SLUICE_RESOURCE_EXHAUSTED;
  if (sluice_status status = gatherReplicaPlaces(instance, bundle);
      status != SLUICE_OK || instance.getRank() > 0)
    return status;
  if (sluice_status status = collect(instance, values, bundle))
    return status;
  if (sluice_status status = bundle.write(path))
    return status;
  return becomesLatest ? recordLatest(path, instance.allocator) : SLUICE_OK;
}

sluice_status saveInstance(sluice_instance &instance, const char *prefix, bool becomesLatest) {
  Runners::Pause pause(instance.runners);
  // Two saves under one prefix would each remove the other's data, so they exclude each other too.
  StateLock lock(instance, StateLock::Writes);
  Variables values(instance.allocator);
  Bundle bundle(instance.allocator);
  return instance.conclude(save(instance, Path("%s", prefix ? prefix : ""), becomesLatest, values, bundle));
}

static sluice_status checkFit(const sluice_variable &variable, const sluice_saved_tensor &tensor) {
  const sluice_tensor_info &info = variable.info;
  const int64_t *shape = variable.partition ? variable.partition : info.shape;
  auto fits = [](int64_t wanted, int64_t size) { return wanted == SLUICE_DYNAMIC || wanted == size; };
  if (tensor.dtype == info.dtype &&
      std::ranges::equal(std::span(shape, info.rank), std::span(tensor.shape, tensor.rank), fits))
    return SLUICE_OK;
  Message message;
  message.append("variable '%s' is %s", info.name, getDTypeName(info.dtype)).appendShape(shape, info.rank);
  message.append(", but the checkpoint's '%s' is %s", tensor.key, getDTypeName(tensor.dtype));
  return fail(SLUICE_INVALID_ARGUMENT, message.appendShape(tensor.shape, tensor.rank));
}

/// `tensor` fits the variable.
static sluice_status readValue(const sluice_variable &declared, const sluice_saved_tensor &tensor,
                               const Allocator &allocator, Variable &variable) {
  BufferPool pool(allocator);
  const int64_t *shape = declared.partition ? declared.info.shape : tensor.shape;
  void *buffer = nullptr;
  if (tensor.dtype == SLUICE_STRING) {
    Vector<std::string_view> strings(allocator);
    if (sluice_status status = decodeStrings(tensor, strings))
      return status;
    buffer = packStrings(pool, strings.size(), [&](int64_t index) { return strings[index]; });
  } else {
    buffer = pool.allocate(countBytes(tensor.dtype, shape, tensor.rank));
    if (buffer && declared.partition)
      getPartition(declared, shape)
          .copyFromWhole(tensor.data, static_cast<char *>(buffer), getDTypeBytes(tensor.dtype));
    else if (buffer)
      std::copy_n(tensor.data, tensor.bytes, static_cast<char *>(buffer));
  }
  if (!buffer)
    return SLUICE_RESOURCE_EXHAUSTED;
  variable.replace(buffer, shape, tensor.rank, pool);
  return SLUICE_OK;
}

static sluice_status checkUnchanged(const sluice_variable &frozen, const sluice_saved_tensor &tensor,
                                    Arena &memory) {
  uint32_t crc = tensor.crc;
  if (frozen.partition) {
    int64_t bytes = countBytes(tensor.dtype, frozen.info.shape, tensor.rank);
    char *part = memory.allocate(bytes);
    if (!part)
      return SLUICE_RESOURCE_EXHAUSTED;
    getPartition(frozen, frozen.info.shape).copyFromWhole(tensor.data, part, getDTypeBytes(tensor.dtype));
    crc = computeMaskedCrc32c({part, part + bytes});
  }
  if (crc == frozen.crc)
    return SLUICE_OK;
  return fail(SLUICE_FAILED_PRECONDITION,
              "variable '%s' is frozen, and the checkpoint holds another value; compile with --mutable '%s'",
              frozen.info.name, frozen.info.name);
}

/// Fills `values` with the variables that the checkpoint holds, and `carried` with its other tensors.
static sluice_status distribute(Bundle &bundle, const sluice_instance &instance, Variables &values,
                                Bundle &carried) {
  const sluice_model &model = instance.model;
  Bundle used(bundle.allocator);
  for (const sluice_variable &declared : getVariables(model)) {
    const sluice_saved_tensor *tensor = declared.key ? bundle.find(declared.key) : nullptr;
    if (!tensor && declared.role == SLUICE_VARIABLE_SAVED)
      return fail(SLUICE_NOT_FOUND, "variable '%s' needs the key '%s', which the checkpoint lacks",
                  declared.info.name, declared.key);
    if (!tensor)
      continue;
    int64_t index = &declared - model.variables;
    sluice_saved_tensor padded = *tensor;
    int64_t paddedShape[SLUICE_MAX_RANK];
    if (instance.variables[index].openRank >= 0 && tensor->rank <= declared.info.rank) {
      std::copy_n(tensor->shape, tensor->rank,
                  std::fill_n(paddedShape, declared.info.rank - tensor->rank, 1));
      padded.shape = paddedShape;
      padded.rank = declared.info.rank;
      values[index].openRank = tensor->rank;
    }
    if (sluice_status status = checkFit(declared, padded))
      return status;
    sluice_status status = isMutable(declared) ? SLUICE_OK : checkUnchanged(declared, *tensor, bundle.memory);
    if (isMutable(declared) && instance.holds(declared))
      status = readValue(declared, padded, bundle.allocator, values[index]);
    if (status != SLUICE_OK)
      return status;
    if (isMutable(declared) && !declared.partition && !used.tensors.push(*tensor))
      return SLUICE_RESOURCE_EXHAUSTED;
  }
  used.sort();
  for (const sluice_saved_tensor &tensor : bundle.tensors)
    if (!used.find(tensor.key) && !carried.addCopy(tensor))
      return SLUICE_RESOURCE_EXHAUSTED;
  return SLUICE_OK;
}

/// Makes a table like `present` of the two tensors. One that no saver knows may be missing.
static sluice_status readTable(const Bundle &bundle, const sluice_model &model,
                               const sluice_variable &declared, const MutableTable &present,
                               Variable &variable) {
  Variables rows(bundle.allocator);
  if (!rows.create(2))
    return SLUICE_RESOURCE_EXHAUSTED;
  sluice_view views[2];
  for (MutableTable::Part part : {MutableTable::Key, MutableTable::Value}) {
    Message key = getPartKey(declared, part);
    const sluice_saved_tensor *tensor = bundle.find(key.text());
    if (!tensor && std::string_view(declared.key).starts_with("_sluice/"))
      return SLUICE_OK;
    if (!tensor)
      return fail(SLUICE_NOT_FOUND, "a table needs the key '%s', which the checkpoint lacks", key.text());
    views[part] = {nullptr, tensor->shape, tensor->rank, tensor->dtype};
    if (tensor->rank > SLUICE_MAX_RANK || (part == MutableTable::Value && !present.fit(views[0], views[1])))
      return fail(SLUICE_INVALID_ARGUMENT, "the checkpoint's '%s' has other types or sizes than the table",
                  declared.key);
  }
  for (MutableTable::Part part : {MutableTable::Key, MutableTable::Value}) {
    const sluice_saved_tensor &tensor = *bundle.find(getPartKey(declared, part).text());
    if (sluice_status status = readValue(declared, tensor, bundle.allocator, rows[part]))
      return status;
    views[part].data = rows[part].buffer;
  }
  BufferPool pool(bundle.allocator);
  MutableTable *table = present.import(pool, {model, views[0]}, {model, views[1]});
  if (!table)
    return SLUICE_RESOURCE_EXHAUSTED;
  int64_t words = table->countWords();
  variable.replace(table, &words, 1, pool);
  return SLUICE_OK;
}

/// Reads this process's variables without changing the instance.
static sluice_status read(const sluice_instance &instance, const char *path, bool rewinds, Bundle &bundle,
                          Variables &values, Bundle &carried, MissingState &missing) {
  if (!path)
    return fail(SLUICE_INVALID_ARGUMENT, "the checkpoint's path is a null pointer");
  Path prefix("%s", path);
  if (sluice_status status = findPrefix(prefix, instance.allocator))
    return status;
  if (sluice_status status = bundle.read(prefix))
    return status;
  if (sluice_status status = bundle.join())
    return status;
  auto isSkipped = [&](const sluice_saved_tensor &tensor) {
    return rewinds && std::string_view(tensor.key).starts_with(kDataPrefix);
  };
  bundle.tensors.truncate(std::ranges::remove_if(bundle.tensors, isSkipped).begin() - bundle.tensors.begin());
  if (!rewinds && !fitsReplicas(instance, bundle))
    missing.add("the places of this number of replicas in the data");
  if (sluice_status status = adoptReplicaPlace(instance, bundle))
    return status;
  if (!values.create(instance.model.variable_count))
    return SLUICE_RESOURCE_EXHAUSTED;
  if (sluice_status status = distribute(bundle, instance, values, carried))
    return status;
  for (const sluice_variable &declared : getVariables(instance.model))
    if (Variable &value = values[&declared - instance.model.variables]; declared.on_gpu && value.buffer)
      if (sluice_status status = copyVariable(instance, declared.info, value, Direction::Upload, value))
        return status;
  return SLUICE_OK;
}

/// Changes nothing if it fails.
static sluice_status restoreResources(sluice_instance &instance, const Bundle &bundle, Variables &values) {
  for (int32_t index = 0; index < instance.model.variable_count; ++index) {
    const sluice_variable &declared = instance.model.variables[index];
    const auto *present = static_cast<const MutableTable *>(instance.variables[index].buffer);
    if (isMutableTable(declared) && instance.holds(declared))
      if (sluice_status status = readTable(bundle, instance.model, declared, *present, values[index]))
        return status;
  }
  return instance.resources.restore(bundle);
}

static bool isGivenSeed(const sluice_instance &instance, const sluice_variable &variable) {
  return instance.seed.isGiven && variable.info.name == kSeedKey;
}

sluice_status restoreInstance(sluice_instance &instance, const char *path, bool rewinds) {
  Bundle bundle(instance.allocator);
  Variables values(instance.allocator);
  Bundle carried(instance.allocator);
  MissingState missing;
  if (sluice_status status =
          instance.conclude(read(instance, path, rewinds, bundle, values, carried, missing)))
    return status;
  Runners::Pause pause(instance.runners);
  StateLock lock(instance, StateLock::Writes);
  if (sluice_status status = instance.conclude(restoreResources(instance, bundle, values)))
    return status;
  missing.findAll(instance, bundle, values, rewinds);
  remark(missing.describe());
  for (int32_t index = 0; index < instance.model.variable_count; ++index)
    if (values[index].buffer && !isGivenSeed(instance, instance.model.variables[index]))
      std::swap(values[index], instance.variables[index]);
  instance.carried.swap(carried);
  return SLUICE_OK;
}

} // namespace sluice::runtime
