#include "runtime/main/Batches.h"

#include "runtime/checkpoint/Crc32c.h"
#include "runtime/core/Instance.h"
#include "runtime/core/Tensors.h"
#include "runtime/main/Literal.h"
#include "runtime/ops/Philox.h"

#include <cinttypes>
#include <cstdio>
#include <numeric>

namespace sluice::runtime {

static int64_t getRowBytes(const Array &array) {
  return countBytes(array.dtype, array.shape.data() + 1, static_cast<int32_t>(array.shape.size()) - 1);
}

/// A literal is passed whole, and so is an array whose first size the entry fixes to another than the
/// batch's.
Outcome Batches::findRows(std::span<const Array> arrays) {
  int64_t size = plan.arguments->batch;
  bool takesAnySize = true;
  walked.clear();
  for (size_t index = 0; index < arrays.size(); ++index) {
    const sluice_tensor_info &info = plan.entry->inputs[index];
    if (isLiteral(plan.sources[index]) || arrays[index].shape.empty() || info.rank == 0 ||
        (info.shape[0] != SLUICE_DYNAMIC && info.shape[0] != size))
      continue;
    if (!walked.empty() && arrays[index].shape.front() != rows)
      return Problem{std::string("--batch needs arrays with equal numbers of rows, but '") +
                     plan.entry->inputs[walked.front()].name + "' has " + std::to_string(rows) + " and '" +
                     info.name + "' has " + std::to_string(arrays[index].shape.front())};
    rows = arrays[index].shape.front();
    takesAnySize &= info.shape[0] == SLUICE_DYNAMIC;
    walked.push_back(index);
  }
  if (walked.empty())
    return Problem{"--batch " + std::to_string(size) +
                   " needs a .npy file for an input whose first size is that, or open"};
  rowsUsed = takesAnySize ? rows : rows - rows % size;
  if (rowsUsed == 0)
    return Problem{"the arrays have " + std::to_string(rows) + " rows, which are too few for a batch"};
  if (rowsUsed < rows && epochsDue == 0)
    std::fprintf(stderr,
                 "note: the entry takes only whole batches, so each epoch leaves out %" PRId64 " rows\n",
                 rows - rowsUsed);
  return std::nullopt;
}

/// The key has a checksum of the data, so a walk over other data starts at its beginning.
void Batches::findPlace(sluice_instance &instance, std::span<const Array> arrays) {
  Crc32c crc;
  for (size_t index : walked) {
    crc.add(
        {arrays[index].bytes.data(), arrays[index].dtype == SLUICE_STRING ? 0 : arrays[index].bytes.size()});
    for (const std::string &text : arrays[index].strings)
      crc.add(text);
  }
  std::string wanted = std::string(kDataPrefix) + "rows/" + plan.entry->name + "/" + std::to_string(number) +
                       "/" + std::to_string(crc.getMasked());
  if (std::exchange(key, wanted) == wanted)
    return;
  place = {};
  epochsDue = 0;
  instance.carried.sort();
  if (const sluice_saved_tensor *saved = instance.carried.find(key.c_str());
      saved && saved->bytes == sizeof place)
    std::memcpy(static_cast<void *>(&place), saved->data, sizeof place);
  if (place.epoch < 0 || place.row < 0 || place.row >= rowsUsed)
    place = {std::max<int64_t>(place.epoch, 0), 0};
}

Outcome Batches::start(sluice_instance &instance, std::span<const Array> arrays) {
  if (Outcome problem = findRows(arrays))
    return problem;
  if (instance.model.entries[plan.index].writes_state)
    findPlace(instance, arrays);
  epochsDue += plan.arguments->epochs;
  orderedEpoch = -1;
  batch.resize(arrays.size());
  return std::nullopt;
}

int64_t Batches::countLeft() const {
  auto countBatches = [&](int64_t count) {
    return (count + plan.arguments->batch - 1) / plan.arguments->batch;
  };
  return place.epoch >= epochsDue
             ? 0
             : (epochsDue - place.epoch - 1) * countBatches(rowsUsed) + countBatches(rowsUsed - place.row);
}

/// The order depends on nothing but the epoch, so a resumed run finds it again.
void Batches::shuffle() {
  order.resize(rows);
  std::iota(order.begin(), order.end(), 0);
  Philox stream(place.epoch, 0);
  for (int64_t row = 0; plan.arguments->shuffles && row + 1 < rows; ++row) {
    uint64_t high = stream.nextWord();
    std::swap(order[row], order[row + (high << 32 | stream.nextWord()) % (rows - row)]);
  }
  orderedEpoch = place.epoch;
  results.assign(plan.entry->output_count, {});
  rowsGathered = 0;
}

void Batches::select(std::span<const Array> arrays, std::span<sluice_tensor> inputs) {
  if (orderedEpoch != place.epoch)
    shuffle();
  for (size_t index : walked) {
    const Array &whole = arrays[index];
    Array &part = batch[index];
    part.dtype = whole.dtype;
    part.shape = whole.shape;
    part.shape.front() = getCount();
    part.bytes.clear();
    part.strings.clear();
    auto appendRows = [&](auto &target, const auto &source, int64_t length) {
      for (int64_t row : std::span(order).subspan(place.row, getCount()))
        target.insert(target.end(), source.begin() + row * length, source.begin() + (row + 1) * length);
    };
    if (whole.dtype == SLUICE_STRING)
      appendRows(part.strings, whole.strings, std::ssize(whole.strings) / rows);
    else
      appendRows(part.bytes, whole.bytes, getRowBytes(whole));
    inputs[index] = part.asTensor();
  }
}

static bool isMeasure(const sluice_tensor &output) {
  return output.rank == 0 && (output.dtype == SLUICE_FLOAT32 || output.dtype == SLUICE_FLOAT64);
}

void Batches::gather(const sluice_tensor_info &info, const sluice_tensor &output, Gathered &gathered) const {
  if (isMeasure(output)) {
    double value = output.dtype == SLUICE_FLOAT32 ? *static_cast<float *>(output.data)
                                                  : *static_cast<double *>(output.data);
    gathered.sum += value * static_cast<double>(getCount());
  }
  Array &array = gathered.array;
  gathered.hasAllRows &=
      place.epoch + 1 == epochsDue && !plan.arguments->shuffles && place.row == rowsGathered &&
      output.rank > 0 && output.shape[0] == getCount() &&
      info.shape[0] == plan.entry->inputs[walked.front()].shape[0] &&
      (place.row == 0 || std::equal(output.shape + 1, output.shape + output.rank, array.shape.begin() + 1));
  if (!gathered.hasAllRows)
    return;
  array.dtype = output.dtype;
  array.shape.assign(output.shape, output.shape + output.rank);
  array.shape.front() += place.row;
  const auto *bytes = static_cast<const char *>(output.data);
  if (output.dtype != SLUICE_STRING)
    array.bytes.insert(array.bytes.end(), bytes, bytes + countBytes(output.dtype, output.shape, output.rank));
  for (int64_t index = 0; output.dtype == SLUICE_STRING && index < countElements(output); ++index) {
    auto [text, length] = static_cast<const sluice_string *>(output.data)[index];
    array.strings.emplace_back(text, length);
  }
}

void Batches::advance(std::span<const sluice_tensor> outputs) {
  for (size_t index = 0; index < outputs.size(); ++index)
    gather(plan.entry->outputs[index], outputs[index], results[index]);
  rowsGathered += getCount();
  place.row += getCount();
  if (place.row == rowsUsed)
    place = {place.epoch + 1, 0};
}

template <typename T>
static Array makeScalar(int32_t dtype, T value) {
  const auto *bytes = reinterpret_cast<const char *>(&value);
  return {.dtype = dtype, .bytes = {bytes, bytes + sizeof value}};
}

std::vector<sluice_tensor> Batches::summarize(std::span<const sluice_tensor> outputs, bool includesRows) {
  std::vector<sluice_tensor> summary(outputs.begin(), outputs.end());
  for (size_t index = 0; index < summary.size(); ++index) {
    Gathered &gathered = results[index];
    double mean = gathered.sum / static_cast<double>(rowsGathered);
    int32_t dtype = outputs[index].dtype;
    if (isMeasure(outputs[index]))
      gathered.array =
          dtype == SLUICE_FLOAT32 ? makeScalar(dtype, static_cast<float>(mean)) : makeScalar(dtype, mean);
    if (isMeasure(outputs[index]) || (includesRows && gathered.hasAllRows))
      summary[index] = gathered.array.asTensor();
  }
  return summary;
}

Outcome Batches::remember(sluice_instance &instance) const {
  if (key.empty())
    return std::nullopt;
  std::string_view bytes(reinterpret_cast<const char *>(&place), sizeof place);
  Bundle &carried = instance.carried;
  auto isOutdated = [&](const sluice_saved_tensor &tensor) { return key == tensor.key; };
  carried.tensors.truncate(std::ranges::remove_if(carried.tensors, isOutdated).begin() -
                           carried.tensors.begin());
  int64_t count = 2;
  if (!carried.addCopy({.key = key.c_str(),
                        .shape = &count,
                        .data = bytes.data(),
                        .bytes = sizeof place,
                        .rank = 1,
                        .dtype = SLUICE_INT64,
                        .crc = computeMaskedCrc32c(bytes)}))
    return Problem{getLastError()};
  return std::nullopt;
}

} // namespace sluice::runtime
