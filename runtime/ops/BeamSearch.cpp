// The prefix search of connectionist temporal classification. All scores are logarithms of probabilities.
#include "runtime/core/Instance.h"
#include "runtime/ops/Call.h"

#include <cinttypes>
#include <cmath>

using namespace sluice::runtime;

static constexpr double kNever = -HUGE_VAL;

static double addScores(double a, double b) {
  return std::min(a, b) == kNever ? std::max(a, b) : std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

namespace {
/// Of all the paths that spell a prefix, and of those whose last step is a blank, or is not.
struct Scores {
  double total = kNever;
  double blank = kNever;
  double label = kNever;
};

/// A node of the tree of the prefixes that have been in the beam. One that is in it now has a total.
struct Prefix {
  /// The score of the paths that may go on with `next` as a new label.
  double getScoreBefore(int64_t next) const { return next == label ? before.blank : before.total; }

  int64_t parent = -1;
  int64_t label = -1;
  int64_t firstChild = -1;
  int64_t nextSibling = -1;
  /// At the step before, and at this one.
  Scores before;
  Scores now;
};

/// A method that gives false has run out of memory.
class Search {
public:
  Search(const Allocator &allocator, int64_t width, int64_t classes)
      : width(width), blank(classes - 1), prefixes(allocator), beam(allocator), parents(allocator),
        children(allocator) {}

  bool start() {
    prefixes.truncate(0);
    beam.truncate(0);
    return children.reserve(blank) && prefixes.push({.now = {.total = 0, .blank = 0}}) && beam.push(0);
  }

  /// `scores` has one for each class.
  bool advance(const double *scores) {
    parents.truncate(0);
    for (int64_t number : beam) {
      prefixes[number].before = prefixes[number].now;
      if (!parents.push(number))
        return false;
    }
    for (int64_t number : beam)
      stay(prefixes[number], scores);
    std::ranges::make_heap(beam, isBetter());
    if (!std::ranges::all_of(parents, [&](int64_t number) { return extend(number, scores); }))
      return false;
    std::ranges::sort_heap(beam, isBetter());
    return true;
  }

  int64_t countPaths() const { return beam.size(); }

  /// Writes the labels of a path at the end of `labels`, which has room for a label at each step.
  double getPath(int64_t place, std::span<int64_t> labels) const {
    auto next = labels.rbegin();
    for (int64_t number = beam[place]; number != 0; number = prefixes[number].parent)
      *next++ = prefixes[number].label;
    return prefixes[beam[place]].now.total;
  }

private:
  struct IsBetter {
    bool operator()(int64_t a, int64_t b) const { return prefixes[a].now.total > prefixes[b].now.total; }
    const Vector<Prefix> &prefixes;
  };

  /// As the order of a heap, it keeps the worst prefix on top.
  IsBetter isBetter() const { return {prefixes}; }

  bool wouldEnter(double score) const {
    return score > kNever && (beam.size() < width || score > prefixes[beam[0]].now.total);
  }

  /// The paths that spell the same prefix one step later.
  void stay(Prefix &prefix, const double *scores) {
    if (prefix.parent >= 0) {
      if (const Prefix &parent = prefixes[prefix.parent]; parent.now.total != kNever)
        prefix.now.label = addScores(prefix.now.label, parent.getScoreBefore(prefix.label));
      prefix.now.label += scores[prefix.label];
    }
    prefix.now.blank = prefix.before.total + scores[blank];
    prefix.now.total = addScores(prefix.now.blank, prefix.now.label);
  }

  /// Offers the beam each prefix that is one label longer.
  bool extend(int64_t parent, const double *scores) {
    if (!wouldEnter(prefixes[parent].before.total))
      return true;
    std::fill_n(children.data(), blank, -1);
    for (int64_t child = prefixes[parent].firstChild; child >= 0; child = prefixes[child].nextSibling)
      children[prefixes[child].label] = child;
    for (int64_t label = 0; label < blank; ++label) {
      int64_t child = children[label];
      if (child >= 0 && prefixes[child].now.total != kNever)
        continue;
      double score = scores[label] + prefixes[parent].getScoreBefore(label);
      if (!wouldEnter(score)) {
        if (child >= 0) // It has just been pushed out, and is not extended either.
          prefixes[child].before = {};
        continue;
      }
      if (child < 0) {
        child = prefixes.size();
        if (!prefixes.push({parent, label, -1, std::exchange(prefixes[parent].firstChild, child), {}, {}}))
          return false;
      }
      prefixes[child].now = {.total = score, .label = score};
      if (!enter(child))
        return false;
    }
    return true;
  }

  bool enter(int64_t number) {
    if (beam.size() == width) {
      std::ranges::pop_heap(beam, isBetter());
      prefixes[beam.pop()].now = {};
    }
    if (!beam.push(number))
      return false;
    std::ranges::push_heap(beam, isBetter());
    return true;
  }

  int64_t width;
  int64_t blank;
  Vector<Prefix> prefixes;
  /// Best first between the steps, and a heap during one.
  Vector<int64_t> beam;
  /// The beam as the step found it.
  Vector<int64_t> parents;
  /// Of the prefix that is being extended, by their labels.
  Block<int64_t> children;
};
} // namespace

/// Takes f64 scores [time, batch, class] whose last class is the blank, the checked length of each sequence
/// and the width of the beam. Gives the best paths [path, batch, time], each after as many -1 as fill it up,
/// and their scores [batch, path].
SLUICE_OP(ctc_beam_search) {
  const int64_t *shape = call.getInput(0).shape;
  int64_t steps = shape[0];
  int64_t batch = shape[1];
  int64_t classes = shape[2];
  int64_t paths = call.getOutput(0).shape[0];
  std::span<const double> scores = call.input<double>(0);
  std::span<int64_t> labels = call.output<int64_t>(0);
  std::ranges::fill(labels, -1);
  Search search(call.context.instance.allocator, call.integer(2), classes);
  for (int64_t sequence = 0; sequence < batch; ++sequence) {
    bool hasMemory = search.start();
    for (int64_t step = 0; hasMemory && step < call.input<int64_t>(1)[sequence]; ++step)
      hasMemory = search.advance(&scores[(step * batch + sequence) * classes]);
    if (!hasMemory)
      return call.check(SLUICE_RESOURCE_EXHAUSTED);
    if (search.countPaths() < paths)
      return call.fail(SLUICE_INVALID_ARGUMENT, "a sequence has only %" PRId64 " paths", search.countPaths());
    for (int64_t path = 0; path < paths; ++path)
      call.output<double>(1)[sequence * paths + path] =
          search.getPath(path, labels.subspan((path * batch + sequence) * steps, steps));
  }
  return true;
}
