#include "runtime/formats/Usage.h"

#include <bit>
#include <cstdio>
#include <type_traits>

namespace sluice::runtime {

std::string PortScale::describe(const char *prefix) const {
  char text[64];
  std::snprintf(text, sizeof(text), "scale %.9g, zero point %d", static_cast<double>(scale), zeroPoint);
  return scale == 0 ? "" : std::string(prefix) + text;
}

// One description of the layout serves both directions: `move` either writes a number or reads it.

template <typename Number>
  requires std::is_scalar_v<Number>
static void transfer(Number &number, auto &move) {
  number = static_cast<Number>(move(static_cast<int32_t>(number)));
}

template <typename Item>
static void transfer(std::vector<Item> &items, auto &move) {
  items.resize(move(static_cast<int32_t>(items.size())));
  for (Item &item : items)
    transfer(item, move);
}

static void transfer(JoiningRule &rule, auto &move) {
  transfer(rule.joining, move);
  transfer(rule.axis, move);
  transfer(rule.runs, move);
}

static void transfer(BatchPlan &plan, auto &move) {
  transfer(plan.inputs, move);
  transfer(plan.learns, move);
  transfer(plan.outputs, move);
}

static void transfer(PortScale &port, auto &move) {
  port.scale = std::bit_cast<float>(move(std::bit_cast<int32_t>(port.scale)));
  transfer(port.zeroPoint, move);
}

static void transfer(EntryUsage &entry, auto &move) {
  transfer(entry.inputOrder, move);
  transfer(entry.outputOrder, move);
  transfer(entry.batchPlans, move);
  transfer(entry.inputScales, move);
  transfer(entry.outputScales, move);
}

std::vector<int32_t> encodeUsage(std::vector<EntryUsage> entries) {
  std::vector<int32_t> words;
  auto write = [&](int32_t word) { return words.emplace_back(word); };
  transfer(entries, write);
  return words;
}

std::vector<EntryUsage> decodeUsage(const int32_t *words) {
  std::vector<EntryUsage> entries;
  auto read = [&](int32_t) { return *words++; };
  transfer(entries, read);
  return entries;
}

} // namespace sluice::runtime
