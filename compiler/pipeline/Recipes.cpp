#include "compiler/pipeline/Recipes.h"

#include "compiler/support/Errors.h"

#include "llvm/ADT/StringExtras.h"

#include <cmath>

using namespace mlir;

namespace sluice {

/// Each as a call with its defaults. A parameter that takes a list ends in `[]`.
static constexpr StringLiteral kOptimizers[] = {
    "sgd()",
    "momentum(momentum=0.9, use_nesterov=false)",
    "rmsprop(decay=0.9, momentum=0, epsilon=1e-10, centered=false, initial_square=1)",
    "adagrad(initial_accumulator_value=0.1)",
    "adadelta(rho=0.95, epsilon=1e-8)",
    "adam(beta1=0.9, beta2=0.999, epsilon=1e-8)",
    "adamw(weight_decay=0.004, beta1=0.9, beta2=0.999, epsilon=1e-7)",
    "adamax(beta1=0.9, beta2=0.999, epsilon=1e-7)",
};

static constexpr StringLiteral kLosses[] = {
    "mse()",
    "mae()",
    "huber(delta=1)",
    "cross-entropy()",
    "binary_crossentropy(from_logits=false, label_smoothing=0)",
    "categorical_crossentropy(from_logits=false, label_smoothing=0)",
    "sparse_categorical_crossentropy(from_logits=false)",
};

static constexpr StringLiteral kSchedules[] = {
    "exponential_decay(learning_rate, decay_steps, decay_rate, staircase=false)",
    "inverse_time_decay(learning_rate, decay_steps, decay_rate, staircase=false)",
    "polynomial_decay(learning_rate, decay_steps, end_learning_rate=0.0001, power=1, cycle=false)",
    "cosine_decay(learning_rate, decay_steps, alpha=0)",
    "cosine_decay_restarts(learning_rate, first_decay_steps, t_mul=2, m_mul=1, alpha=0)",
    "piecewise_constant(boundaries[], values[])",
};

namespace {
struct CallText {
  explicit CallText(StringRef text);

  StringRef name;
  SmallVector<StringRef> arguments;
};
} // namespace

CallText::CallText(StringRef text) : name(text.take_front(text.find_first_of("(:")).trim()) {
  StringRef rest = text.substr(text.find_first_of("(:")).trim();
  if (rest.starts_with("("))
    rest.consume_back(")");
  for (rest = rest.substr(1).trim(); !rest.empty();) {
    size_t end = rest.find_first_of(",[");
    if (end != StringRef::npos && rest[end] == '[')
      end = rest.find(',', rest.find(']'));
    arguments.push_back(rest.take_front(end).trim());
    rest = rest.substr(end).substr(1).trim();
  }
}

/// No parameter may be negative.
static std::optional<double> parseNumber(StringRef text) {
  text = text.trim();
  if (text.equals_insensitive("true") || text.equals_insensitive("false"))
    return text.equals_insensitive("true") ? 1 : 0;
  double number = 0;
  return !text.empty() && llvm::to_float(text, number) && std::isfinite(number) && number >= 0
             ? std::optional(number)
             : std::nullopt;
}

static llvm::Error setParameter(TrainingRecipe &recipe, StringRef name, StringRef text) {
  bool isList = name.consume_back("[]");
  StringRef items = text.trim();
  if (isList && (!items.consume_front("[") || !items.consume_back("]")))
    return makeError("{0} must be a list such as [1, 2], not '{1}'", name, text);
  for (StringRef item : llvm::split(items, ',')) {
    std::optional<double> number = parseNumber(item);
    if (!number)
      return makeError("{0} must be true, false or a number that is not negative, not '{1}'", name,
                       item.trim());
    if (isList)
      recipe.lists[name.str()].push_back(*number);
    else
      recipe.numbers[name.str()] = *number;
  }
  return llvm::Error::success();
}

static llvm::Error bindArguments(const CallText &given, const CallText &form, TrainingRecipe &recipe) {
  auto getName = [](StringRef parameter) { return parameter.split('=').first; };
  SmallVector<StringRef> texts(form.arguments.size());
  for (auto [position, argument] : llvm::enumerate(given.arguments)) {
    auto [name, value] = argument.split('=');
    size_t place = name == argument ? position : llvm::find_if(form.arguments, [&](StringRef parameter) {
                                                   return getName(parameter).rtrim("[]") == name.trim();
                                                 }) - form.arguments.begin();
    if (place >= texts.size() || !texts[place].empty() || (name == argument ? name : value).empty())
      return makeError("there is no place for '{0}'", argument);
    texts[place] = name == argument ? name : value;
  }
  for (auto [parameter, text] : llvm::zip_equal(form.arguments, texts)) {
    if (text.empty() && !parameter.contains('='))
      return makeError("{0} is missing", parameter.rtrim("[]"));
    if (llvm::Error error =
            setParameter(recipe, getName(parameter), text.empty() ? parameter.split('=').second : text))
      return error;
  }
  return llvm::Error::success();
}

static llvm::Error checkRanges(TrainingRecipe &recipe) {
  for (const auto &[name, number] : recipe.numbers) {
    if (number == 0 && (name.ends_with("_steps") || name == "initial_accumulator_value"))
      return makeError("{0} must be positive", name);
    if (name.starts_with("beta") ? number >= 1 : name == "t_mul" && number < 1)
      return makeError("{0} must be {1} 1", name, name == "t_mul" ? "at least" : "below");
  }
  if (!recipe.lists.empty() && (!llvm::is_sorted(recipe.lists["boundaries"]) ||
                                recipe.lists["values"].size() != recipe.lists["boundaries"].size() + 1))
    return makeError("the boundaries must ascend, and there must be one more value");
  return llvm::Error::success();
}

static llvm::Expected<TrainingRecipe> parseRecipe(StringRef text, ArrayRef<StringLiteral> forms,
                                                  StringRef choices) {
  CallText given(text);
  const StringLiteral *form =
      llvm::find_if(forms, [&](StringRef candidate) { return CallText(candidate).name == given.name; });
  if (form == forms.end())
    return makeError("'{0}' is unknown; {1}\n  {2}", given.name, choices, llvm::join(forms, "\n  "));
  TrainingRecipe recipe{given.name.str()};
  llvm::Error error = bindArguments(given, CallText(*form), recipe);
  if (!error)
    error = checkRanges(recipe);
  if (error)
    return makeError("in '{0}', {1}; the form is {2}", text, toString(std::move(error)), *form);
  return recipe;
}

llvm::Expected<TrainingRecipe> parseOptimizer(StringRef text) {
  return parseRecipe(text, kOptimizers, "--optimizer takes one of:");
}

llvm::Expected<TrainingRecipe> parseLoss(StringRef text) {
  return parseRecipe(text, kLosses, "--loss takes one of:");
}

llvm::Expected<TrainingRecipe> parseRate(StringRef text) {
  if (std::optional<double> rate = parseNumber(text))
    return TrainingRecipe{"constant", {{"learning_rate", *rate}}};
  return parseRecipe(text, kSchedules, "--learning-rate takes a number that is not negative, or one of:");
}

DictionaryAttr TrainingRecipe::describe(Builder &builder) const {
  NamedAttrList settings;
  settings.set("kind", builder.getStringAttr(kind));
  for (const auto &[name, number] : numbers)
    settings.set(name, builder.getF64FloatAttr(number));
  for (const auto &[name, list] : lists)
    settings.set(name, builder.getDenseF64ArrayAttr(list));
  return settings.getDictionary(builder.getContext());
}

} // namespace sluice
