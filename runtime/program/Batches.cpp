#include "runtime/program/Batches.h"

#include "runtime/base/Philox.h"
#include "runtime/base/Tensors.h"
#include "runtime/core/Instance.h"
#include "runtime/formats/Crc32c.h"
#include "runtime/formats/arrays/Inputs.h"

#include <cstdio>
#include <numeric>

namespace sluice::runtime {

static int64_t getRowBytes(const Array &array) {
  return countBytes(array.dtype, array.shape.data() + 1, static_cast<int32_t>(array.shape.size()) - 1);
}

/// A literal is passed whole, and so is an array whose first size the entry fixes, unless that size is the
/// batch's and the array has another.
Outcome Batches::findRows(std::span<const Array> arrays) {
  int64_t size = plan.arguments->batch;
  std::vector<int32_t> &walked = rules.inputs;
  std::vector<int32_t> oneBatch;
  walked.clear();
  for (int32_t index = 0; index < std::ssize(arrays); ++index) {
    const sluice_tensor_info &info = plan.entry->inputs[index];
    if (isImmediate(plan.sources[index].front(), info.dtype) || arrays[index].shape.empty() || info.rank == 0)
      continue;
    if (info.shape[0] == size && arrays[index].shape.front() == size)
      oneBatch.push_back(index);
    else if (info.shape[0] == size || info.shape[0] == SLUICE_DYNAMIC)
      walked.push_back(index);
  }
  if (walked.empty())
    walked = oneBatch;
  if (walked.empty())
    return Problem{"--batch " + std::to_string(size) +
                   " needs a .npy file for an input whose first size is that, or open"};
  rows = arrays[walked.front()].shape.front();
  isFixed = false;
  for (int32_t index : walked) {
    const sluice_tensor_info &info = plan.entry->inputs[index];
    if (arrays[index].shape.front() != rows)
      return Problem{std::string("--batch needs arrays with equal numbers of rows, but '") +
                     plan.entry->inputs[walked.front()].name + "' has " + std::to_string(rows) + " and '" +
                     info.name + "' has " + std::to_string(arrays[index].shape.front())};
    isFixed |= info.shape[0] == size;
  }
  return rows == 0 ? Problem{"the arrays have no rows, which are too few for a batch"} : Outcome();
}

void Batches::findRules() {
  const std::vector<BatchPlan> &plans = plan.usage->batchPlans;
  if (auto found = std::ranges::find(plans, rules.inputs, &BatchPlan::inputs); found != plans.end())
    rules = *found;
  else
    rules = {rules.inputs, /*learns=*/true, std::vector<JoiningRule>(plan.entry->output_count)};
  bool isOneCall = isFixed ? rows == plan.arguments->batch : rows <= plan.arguments->batch;
  if (isOneCall)
    std::ranges::fill(rules.outputs, JoiningRule{Joining::Last});
}

bool Batches::isWanted(size_t index) const {
  return printsResults(*plan.arguments, program) || std::ranges::count(plan.written, index) > 0;
}

Problem Batches::refuseOutput(size_t index, const std::string &reason) const {
  return {std::string("--batch cannot give the output '") + plan.entry->outputs[index].name +
          "' for all rows, because it " + reason};
}

/// The last batch is filled up with copies of a row, which must leave no trace.
Outcome Batches::checkFilling() const {
  std::string size = std::to_string(plan.arguments->batch);
  std::string start = "the entry takes only whole batches of " + size + ", and the arrays have " +
                      std::to_string(rows) + " rows; rows that fill up the last would ";
  std::string advice = ". Give a multiple of " + size + " rows, or compile with an open first size";
  if (rules.learns)
    return Problem{start + "change its state" + advice};
  for (size_t index = 0; index < rules.outputs.size(); ++index) {
    const sluice_tensor_info &output = plan.entry->outputs[index];
    Joining joining = rules.outputs[index].joining;
    bool isLogged = !program.log.empty() && output.rank == 0;
    bool ignoresCopies =
        keepsRows(joining) || joining == Joining::Last || joining == Joining::Max || joining == Joining::Min;
    if ((isWanted(index) || isLogged) && !ignoresCopies)
      return Problem{start.append("count in the output '").append(output.name).append("'").append(advice)};
  }
  return std::nullopt;
}

Outcome Batches::prepare(std::span<const Array> arrays) {
  if (Outcome problem = findRows(arrays))
    return problem;
  findRules();
  for (size_t index = 0; index < rules.outputs.size(); ++index)
    if (isWanted(index) && rules.outputs[index].joining == Joining::Impossible)
      return refuseOutput(index, "is neither a result for each row nor their sum, mean, product or extreme. "
                                 "Name the other outputs with --output, record each batch's scalars with "
                                 "--log, or leave out --batch");
  return isFixed && rows % plan.arguments->batch != 0 ? checkFilling() : Outcome();
}

/// The key has a checksum of the data, so a walk over other data starts at its beginning.
void Batches::findPlace(sluice_instance &instance, std::span<const Array> arrays) {
  Crc32c crc;
  for (int32_t index : rules.inputs) {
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
  else if (!program.restore.empty() && !program.rewinds && instance.getRank() == 0)
    std::fprintf(
        stderr,
        "note: the checkpoint has no place in these arrays, so entry '%s' starts afresh at their first row\n",
        plan.entry->name);
  if (place.epoch < 0 || place.row < 0 || place.row >= rows)
    place = {std::max<int64_t>(place.epoch, 0), 0};
}

Outcome Batches::start(sluice_instance &instance, std::span<const Array> arrays) {
  if (Outcome problem = prepare(arrays))
    return problem;
  if (instance.model.entries[plan.index].writes_state)
    findPlace(instance, arrays);
  epochsDue += plan.arguments->epochs;
  orderedEpoch = -1;
  batch.resize(arrays.size());
  bool hasBegunLastEpoch = place.epoch + 1 == epochsDue && place.row > 0;
  for (size_t index : plan.written)
    if (Joining joining = rules.outputs[index].joining;
        hasBegunLastEpoch && joining != Joining::Last && joining != Joining::Mean)
      return refuseOutput(index, "has been computed for some of them before the checkpoint. Leave that "
                                 "--output out, or add an epoch");
  return std::nullopt;
}

int64_t Batches::countLeft() const {
  auto countBatches = [&](int64_t count) {
    return (count + plan.arguments->batch - 1) / plan.arguments->batch;
  };
  return place.epoch >= epochsDue
             ? 0
             : (epochsDue - place.epoch - 1) * countBatches(rows) + countBatches(rows - place.row);
}

/// The order depends on nothing but the epoch, so a resumed run finds it again.
void Batches::startEpoch() {
  order.resize(rows);
  std::iota(order.begin(), order.end(), 0);
  Philox stream(place.epoch, 0);
  bool shuffles = plan.arguments->shuffles && rows > plan.arguments->batch;
  for (int64_t row = 0; shuffles && row + 1 < rows; ++row) {
    uint64_t high = stream.nextWord();
    std::swap(order[row], order[row + (high << 32 | stream.nextWord()) % (rows - row)]);
  }
  orderedEpoch = place.epoch;

  joined.assign(rules.outputs.size(), std::nullopt);
  for (size_t index = 0; index < joined.size(); ++index) {
    JoiningRule rule = rules.outputs[index];
    bool isInProgressLine = plan.entry->outputs[index].rank == 0 && rule.joining == Joining::Mean;
    bool isResult = isWanted(index) && place.epoch + 1 == epochsDue && rule.joining != Joining::Last;
    if (isInProgressLine || isResult)
      joined[index].emplace(rule, rows);
  }
}

std::span<const int64_t> Batches::getRows() const {
  return std::span(order).subspan(place.row, std::min(plan.arguments->batch, rows - place.row));
}

void Batches::select(std::span<const Array> arrays, std::span<sluice_tensor> inputs) {
  if (orderedEpoch != place.epoch)
    startEpoch();
  std::span<const int64_t> chosen = getRows();
  for (int32_t index : rules.inputs) {
    const Array &whole = arrays[index];
    Array &part = batch[index];
    part.dtype = whole.dtype;
    part.shape = whole.shape;
    part.shape.front() = getSize();
    part.bytes.clear();
    part.strings.clear();
    auto appendRows = [&](auto &target, const auto &source, int64_t length) {
      for (int64_t position = 0; position < getSize(); ++position) {
        int64_t row = position < std::ssize(chosen) ? chosen[position] : chosen.back();
        target.insert(target.end(), source.begin() + row * length, source.begin() + (row + 1) * length);
      }
    };
    if (whole.dtype == SLUICE_STRING)
      appendRows(part.strings, whole.strings, std::ssize(whole.strings) / rows);
    else
      appendRows(part.bytes, whole.bytes, getRowBytes(whole));
    inputs[index] = part.asTensor();
  }
}

Outcome Batches::advance(std::span<const sluice_tensor> outputs) {
  std::span<const int64_t> chosen = getRows();
  int64_t size = getSize();
  place.row += std::ssize(chosen);
  if (place.row == rows)
    place = {place.epoch + 1, 0};
  for (size_t index = 0; index < outputs.size(); ++index) {
    // A batch of one row may have lost its axis to a Squeeze.
    sluice_tensor output = withLeadingOnes(outputs[index], plan.entry->outputs[index].rank);
    if (Outcome problem = joined[index] ? joined[index]->add(output, chosen, size) : Outcome())
      return refuseOutput(index, problem->message);
  }
  return std::nullopt;
}

std::optional<sluice_tensor> Batches::getJoined(size_t index, const sluice_tensor &last) {
  if (rules.outputs[index].joining == Joining::Last)
    return last;
  return joined[index] && joined[index]->isMeaningful() ? std::optional(joined[index]->get()) : std::nullopt;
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
