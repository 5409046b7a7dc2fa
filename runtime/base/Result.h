// How the parts of an executable report what is wrong with the user's flags and files.
#pragma once

#include <optional>
#include <string>

namespace sluice::runtime {

struct Problem {
  std::string message;
};

/// A value, or the reason why there is none.
template <typename T>
class [[nodiscard]] Result {
public:
  Result(T value) : value(std::move(value)) {}
  Result(Problem problem) : problem(std::move(problem)) {}

  explicit operator bool() const { return !problem; }
  T &operator*() { return value; }
  T *operator->() { return &value; }
  Problem getProblem() const { return problem.value_or(Problem()); }

private:
  T value{};
  std::optional<Problem> problem;
};

/// Empty on success.
using Outcome = std::optional<Problem>;

} // namespace sluice::runtime
