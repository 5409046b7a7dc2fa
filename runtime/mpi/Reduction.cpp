#include "runtime/mpi/Reduction.h"

#include "runtime/base/Half.h"
#include "runtime/base/Tensors.h"

#include <algorithm>
#include <cmath>
#include <span>

namespace sluice::runtime::mpi {

/// Their running results stay in the first cache.
static constexpr int64_t kElementsAtOnce = 1024;

static std::span<char> getShare(const Reduction &reduction, int32_t process, int32_t processCount) {
  auto getStart = [&](int32_t number) {
    return reduction.data +
           getShareStart(reduction.count, number, processCount) * getDTypeBytes(reduction.dtype);
  };
  return {getStart(process), getStart(process + 1)};
}

/// Where a process's term of this process's share is.
static char *getTerm(const Reduction &reduction, const Mailbox &mailbox, int32_t process) {
  std::span<char> own = getShare(reduction, mailbox.process, mailbox.size);
  return process == mailbox.process
             ? own.data()
             : reduction.scratch + (process - (process > mailbox.process ? 1 : 0)) * own.size();
}

static float widen(uint16_t bits) { return bfloat16ToFloat(bits); }
static auto widen(auto number) { return number; }

template <typename Stored>
static void combineTerms(const Reduction &reduction, const Mailbox &mailbox, auto combine) {
  auto getTerms = [&](int32_t process) {
    return reinterpret_cast<Stored *>(getTerm(reduction, mailbox, process));
  };
  auto count =
      static_cast<int64_t>(getShare(reduction, mailbox.process, mailbox.size).size() / sizeof(Stored));
  decltype(widen(Stored())) results[kElementsAtOnce];
  for (int64_t start = 0; start < count; start += kElementsAtOnce) {
    int64_t length = std::min(kElementsAtOnce, count - start);
    const Stored *terms = getTerms(0) + start;
    std::transform(terms, terms + length, results, [](Stored term) { return widen(term); });
    for (int32_t process = 1; process < mailbox.size; ++process) {
      terms = getTerms(process) + start;
      for (int64_t index = 0; index < length; ++index)
        results[index] = combine(results[index], widen(terms[index]));
    }
    if constexpr (std::is_same_v<Stored, uint16_t>)
      std::transform(results, results + length, getTerms(mailbox.process) + start, floatToBFloat16);
    else
      std::copy_n(results, length, getTerms(mailbox.process) + start);
  }
}

/// Integers wrap, and a NaN is passed on.
template <typename Stored, typename Wrapping = Stored>
static void combineAs(const Reduction &reduction, const Mailbox &mailbox) {
  switch (reduction.combination) {
  case Combination::Sum:
    return combineTerms<Wrapping>(reduction, mailbox, [](auto a, auto b) { return a + b; });
  case Combination::Product:
    return combineTerms<Wrapping>(reduction, mailbox, [](auto a, auto b) { return a * b; });
  case Combination::Largest:
    return combineTerms<Stored>(reduction, mailbox,
                                [](auto a, auto b) { return a > b || std::isnan(a) ? a : b; });
  case Combination::Least:
    return combineTerms<Stored>(reduction, mailbox,
                                [](auto a, auto b) { return a < b || std::isnan(a) ? a : b; });
  }
}

static void combineShare(const Reduction &reduction, const Mailbox &mailbox) {
  switch (reduction.dtype) {
  case SLUICE_FLOAT32:
    return combineAs<float>(reduction, mailbox);
  case SLUICE_FLOAT64:
    return combineAs<double>(reduction, mailbox);
  case SLUICE_BFLOAT16:
    return combineAs<uint16_t>(reduction, mailbox);
  default:
    return combineAs<int64_t, uint64_t>(reduction, mailbox);
  }
}

int64_t Reduction::countScratch(const Mailbox &mailbox) const {
  return std::ssize(getShare(*this, mailbox.process, mailbox.size)) * (mailbox.size - 1);
}

/// Each process starts with its successor, so that not all send to one at once.
void Reduction::start(Mailbox &mailbox) const {
  int64_t ownBytes = std::ssize(getShare(*this, mailbox.process, mailbox.size));
  for (int32_t step = 1; step < mailbox.size; ++step) {
    int32_t peer = (mailbox.process + step) % mailbox.size;
    std::span<char> share = getShare(*this, peer, mailbox.size);
    mailbox.send(peer, tag, share.data(), std::ssize(share));
    mailbox.receive(peer, tag, getTerm(*this, mailbox, peer), ownBytes);
  }
}

bool Reduction::advance(Mailbox &mailbox) {
  if (isCombined || mailbox.getStatus() != SLUICE_OK || !mailbox.isDone(tag))
    return isCombined && mailbox.isDone(tag + 1);
  combineShare(*this, mailbox);
  isCombined = true;
  std::span<char> own = getShare(*this, mailbox.process, mailbox.size);
  for (int32_t step = 1; step < mailbox.size; ++step) {
    int32_t peer = (mailbox.process + step) % mailbox.size;
    std::span<char> share = getShare(*this, peer, mailbox.size);
    mailbox.send(peer, tag + 1, own.data(), std::ssize(own));
    mailbox.receive(peer, tag + 1, share.data(), std::ssize(share));
  }
  return false;
}

} // namespace sluice::runtime::mpi
