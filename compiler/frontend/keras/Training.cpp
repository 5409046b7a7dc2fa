#include "compiler/frontend/keras/Training.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace sluice::frontend;

namespace sluice::keras {

/// A class or a function may be given by its name alone. The result is in lower case, without underscores.
static std::string getPlainName(Config object) {
  Config function = object["config"].isText() ? object["config"] : Config();
  std::string name = function.orElse(object["class_name"]).orElse(object).text().lower();
  // A registered class has its package before it.
  name.erase(0, name.rfind('>') + 1);
  std::erase(name, '_');
  return name;
}

static std::string spell(double number) { return llvm::formatv("{0:e16}", number); }

static std::string spellCall(StringRef name, ArrayRef<double> arguments) {
  return (name + "(" + llvm::join(llvm::map_range(arguments, spell), ",") + ")").str();
}

static TrainingDefault readLoss(Config loss) {
  Config options = loss["config"];
  std::string name = getPlainName(loss);
  double takesLogits = options["from_logits"].number();
  double smoothing = options["label_smoothing"].number();
  std::string recipe =
      llvm::StringSwitch<std::string>(name)
          .Cases({"mse", "meansquarederror"}, "mse")
          .Cases({"mae", "meanabsoluteerror"}, "mae")
          .Cases({"huber", "huberloss"}, spellCall("huber", options["delta"].number(1)))
          .Cases({"bce", "binarycrossentropy"}, spellCall("binary_crossentropy", {takesLogits, smoothing}))
          .Case("categoricalcrossentropy", spellCall("categorical_crossentropy", {takesLogits, smoothing}))
          .Case("sparsecategoricalcrossentropy", spellCall("sparse_categorical_crossentropy", takesLogits))
          .Default("");
  bool isPlainMean =
      llvm::is_contained({"auto", "sum_over_batch_size", "mean"}, options["reduction"].text("auto"));
  if (recipe.empty())
    return {.unsupported = "the loss '" + name + "'"};
  if (!isPlainMean || options["ignore_class"] || options["axis"].integer(-1) != -1)
    return {.unsupported = "a loss with a reduction, an axis or an ignored class of its own"};
  return {recipe};
}

static TrainingDefault readOptimizer(Config optimizer) {
  Config options = optimizer["config"];
  std::string name = getPlainName(optimizer);
  auto get = [&](StringRef option, double fallback = 0) { return options[option].number(fallback); };
  for (StringRef option : {"amsgrad", "clipnorm", "clipvalue", "use_ema", "gradient_accumulation_steps"})
    if (get(option) != 0)
      return {.unsupported = ("an optimiser with " + option).str()};
  double beta1 = get("beta_1", 0.9);
  double beta2 = get("beta_2", 0.999);
  double epsilon = get("epsilon", 1e-7);
  double decay = get("weight_decay");
  if (name == "adamw" || (name == "adam" && decay != 0))
    return {spellCall("adamw", {decay, beta1, beta2, epsilon})};
  if (decay != 0)
    return {.unsupported = "weight decay in the optimiser '" + name + "'"};
  if (name == "adam" || name == "adamax")
    return {spellCall(name, {beta1, beta2, epsilon})};
  if (name == "sgd")
    return {get("momentum") == 0 ? "sgd" : spellCall("momentum", {get("momentum"), get("nesterov")})};
  if (name == "rmsprop")
    return {spellCall(name, {get("rho", 0.9), get("momentum"), epsilon, get("centered"), 0})};
  if (name == "adagrad")
    return {spellCall(name, get("initial_accumulator_value") + epsilon)};
  if (name == "adadelta")
    return {spellCall(name, {get("rho", 0.95), epsilon})};
  return {.unsupported = "the optimiser '" + name + "'"};
}

static TrainingDefault readSchedule(Config schedule, TrainingDefaults &defaults) {
  Config options = schedule["config"];
  std::string name = getPlainName(schedule);
  auto get = [&](StringRef option) { return options[option].number(); };
  double first = get("initial_learning_rate");
  double steps = get("decay_steps");
  if (name == "cosinedecay" && options["warmup_target"]) {
    defaults.warmupSteps = options["warmup_steps"].integer();
    defaults.warmupStart = std::exchange(first, get("warmup_target"));
  }
  auto spellList = [&](StringRef option) {
    return llvm::join(
        llvm::map_range(options[option].items(), [](Config item) { return spell(item.number()); }), ",");
  };
  std::string recipe =
      llvm::StringSwitch<std::string>(name)
          .Case("cosinedecay", spellCall("cosine_decay", {first, steps, get("alpha")}))
          .Case("cosinedecayrestarts",
                spellCall("cosine_decay_restarts",
                          {first, get("first_decay_steps"), get("t_mul"), get("m_mul"), get("alpha")}))
          .Case("exponentialdecay",
                spellCall("exponential_decay", {first, steps, get("decay_rate"), get("staircase")}))
          .Case("inversetimedecay",
                spellCall("inverse_time_decay", {first, steps, get("decay_rate"), get("staircase")}))
          .Case("polynomialdecay", spellCall("polynomial_decay", {first, steps, get("end_learning_rate"),
                                                                  get("power"), get("cycle")}))
          .Case("piecewiseconstantdecay",
                "piecewise_constant([" + spellList("boundaries") + "],[" + spellList("values") + "])")
          .Default("");
  return {recipe, recipe.empty() ? "the schedule '" + name + "'" : ""};
}

TrainingDefaults readTrainingDefaults(Config compiled, ArrayRef<std::string> outputs) {
  TrainingDefaults defaults;
  Config losses = compiled["loss"];
  bool isShared = losses.isText() || losses["class_name"];
  for (auto [index, output] : llvm::enumerate(outputs))
    if (Config loss = isShared ? losses : losses[index].orElse(losses[output]))
      defaults.losses[output] = readLoss(loss);

  Config optimizer = compiled["optimizer_config"].orElse(compiled["optimizer"]);
  // Scaling the loss serves only mixed precision.
  optimizer = optimizer["config"]["inner_optimizer"].orElse(optimizer);
  if (!optimizer)
    return defaults;
  Config options = optimizer["config"];
  defaults.optimizer = readOptimizer(optimizer);
  defaults.clipNorm = options["global_clipnorm"].number();
  Config rate = options["learning_rate"].orElse(options["lr"]);
  if (rate.isObject())
    defaults.rate = readSchedule(rate, defaults);
  else if (double decay = options["decay"].number(); decay != 0)
    defaults.rate = {spellCall("inverse_time_decay", {rate.number(), 1, decay})};
  else if (rate)
    defaults.rate = {spell(rate.number())};
  return defaults;
}

void regularize(Call &call, Config regularizer, Tensor x, bool isActivity) {
  // Keras 1 has the options beside the name.
  Config options = regularizer["config"].orElse(regularizer);
  if (!regularizer || !call.isTraining || !x.element().isFloat())
    return;
  if (!options["l1"] && !options["l2"])
    return call.network.inferenceOnlyLayers.push_back(call.layer.path + " (for its regulariser)");
  Tensor terms = emit("Abs", {x}) * options["l1"].number() + x * x * options["l2"].number();
  Tensor sum = toFloat32(reduce("Sum", reshape(terms, Integers{-1}), 0));
  call.network.penalties.push_back(isActivity ? sum / toFloat32(getSize(x, 0)) : sum);
}

DictionaryAttr readConstraint(Call &call, Config constraint) {
  Builder &builder = call.writer.builder;
  Config options = constraint["config"].orElse(constraint);
  std::string name = getPlainName(constraint["class_name"].orElse(constraint["name"]));
  if (name == "nonneg")
    return builder.getDictionaryAttr({});
  if (!llvm::is_contained({"maxnorm", "minmaxnorm", "unitnorm"}, StringRef(name))) {
    if (constraint)
      call.network.inferenceOnlyLayers.push_back(call.layer.path + " (for its constraint)");
    return nullptr;
  }
  return builder.getDictionaryAttr(
      {{"axes", builder.getDenseI64ArrayAttr(options["axis"].integers())},
       {"least", builder.getF64FloatAttr(options["min_value"].number(name == "unitnorm" ? 1 : 0))},
       {"most", builder.getF64FloatAttr(options["max_value"].orElse(options["m"]).number(1))},
       {"rate", builder.getF64FloatAttr(options["rate"].number(1))}});
}

} // namespace sluice::keras
