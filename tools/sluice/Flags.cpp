#include "tools/sluice/Flags.h"

#include "compiler/backend/cuda/toolkit/Toolkit.h"
#include "compiler/backend/link/CNames.h"
#include "compiler/support/Errors.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"

using namespace mlir;

namespace sluice {

namespace {

/// A set of commands.
enum Commands : uint8_t {
  OfCompile = 1,
  OfRun = 2,
  OfInspect = 4,
  OfExport = 8,
  OfVerify = 16,
  OfCompilers = OfCompile | OfRun | OfVerify,
  OfEntries = OfCompilers | OfInspect,
  OfWriters = OfCompile | OfExport,
  OfAll = OfEntries | OfExport
};

struct Flag {
  StringLiteral name;
  /// Empty for a flag that takes no value. In brackets, it is the name of a page, which may be left out.
  StringLiteral value;
  StringLiteral help;
  llvm::Error (*apply)(FlagState &, StringRef);
  Commands commands = OfCompilers;
};

struct OutputForm {
  StringLiteral name;
  StringLiteral extension;
  OutputKind kind;
};

} // namespace

static constexpr StringLiteral kCommandNames[] = {"compile", "run", "inspect", "export", "verify"};

static constexpr OutputForm kOutputForms[] = {
    {"exe", "", OutputKind::Executable},  {"shared", ".so", OutputKind::Shared},
    {"static", ".a", OutputKind::Static}, {"object", ".o", OutputKind::Object},
    {"llvm", ".ll", OutputKind::LlvmIr},  {"asm", ".s", OutputKind::Assembly},
    {"ptx", ".ptx", OutputKind::Ptx},     {"mlir", ".mlir", OutputKind::Mlir},
};

static llvm::Error set(std::string &field, StringRef value) {
  field = value;
  return llvm::Error::success();
}

static llvm::Error set(bool &field) {
  field = true;
  return llvm::Error::success();
}

static llvm::Error append(auto &list, StringRef value) {
  list.push_back(value.str());
  return llvm::Error::success();
}

static llvm::Error appendPair(std::vector<NamedValue> &list, StringRef text) {
  auto [name, value] = text.split('=');
  if (name.empty() || value.empty())
    return makeError("'{0}' must have a name, then '=', then a value", text);
  list.push_back({name.str(), value.str()});
  return llvm::Error::success();
}

static llvm::Error setRaces(FlagState &state, StringRef action) {
  if (!llvm::is_contained({"warn", "error", "ignore"}, action))
    return makeError("--races takes warn, error or ignore");
  return set(state.options.passes.races, action);
}

static llvm::Error setPrecision(FlagState &state, StringRef name) {
  std::optional<Precision> precision = symbolizePrecision(name);
  if (!precision)
    return makeError("--precision takes float32, bf16, float16 or tf32");
  state.options.target.precision = *precision;
  return llvm::Error::success();
}

static llvm::Error setQuantization(FlagState &state, StringRef scheme) {
  if (!llvm::is_contained({"weights8", "weights4", "float16", "int8"}, scheme))
    return makeError("--quantize takes weights8, weights4, float16 or int8");
  return set(state.options.passes.quantization.scheme, scheme);
}

static llvm::Error setSanitizer(FlagState &state, StringRef name) {
  return name == "address" ? set(state.options.passes.guardsBuffers) : makeError("--sanitize takes address");
}

static llvm::Error setGpu(FlagState &state, StringRef name) {
  state.gpuFlag = "--gpu";
  state.options.target.gpu = name;
  return cuda::Gpu::parse(name).takeError();
}

static llvm::Error setCudaLibraries(FlagState &state, StringRef choice) {
  state.gpuFlag = "--cuda-libraries";
  state.options.target.usesLibraries = choice == "on";
  return llvm::is_contained({"on", "off"}, choice) ? llvm::Error::success()
                                                   : makeError("--cuda-libraries takes on or off");
}

static llvm::Error addEntry(FlagState &state, StringRef name) {
  if (name.starts_with("<") || name.contains(':'))
    return makeError("an entry's name cannot start with '<' or hold a ':'");
  if (llvm::any_of(state.options.entries, [&](const EntryOptions &entry) { return entry.name == name; }))
    return makeError("there are two entries '{0}'", name);
  state.options.entries.push_back({.name = name.str()});
  return llvm::Error::success();
}

static llvm::Error addFeed(FlagState &state, StringRef text) {
  auto [name, shapeText] = text.rsplit('=');
  FeedOption &feed = state.getEntry().feeds.emplace_back(FeedOption{.name = name.str()});
  if (name == text)
    return llvm::Error::success();
  SmallVector<int64_t> &shape = feed.shape.emplace();
  if (shapeText == "scalar")
    return llvm::Error::success();
  for (StringRef item : llvm::split(shapeText, 'x')) {
    int64_t size = ShapedType::kDynamic;
    if (item != "?" && (item.getAsInteger(10, size) || size < 0))
      return makeError("'{0}' is not a shape; write one as 2x?x3, or as scalar", shapeText);
    shape.push_back(size);
  }
  return llvm::Error::success();
}

/// Gradients of one tensor share their reverse pass.
static llvm::Error addGradient(FlagState &state, StringRef text) {
  auto names = llvm::to_vector_of<std::string>(llvm::split(text, ','));
  if (names.size() < 2 || llvm::is_contained(names, ""))
    return makeError("--grad takes a tensor, a comma, and the tensor to differentiate it by, not '{0}'",
                     text);
  auto &gradients = state.getEntry().gradients;
  if (gradients.empty() || gradients.back().front() != names.front())
    gradients.push_back({names.front()});
  for (const std::string &name : llvm::drop_begin(names))
    if (!llvm::is_contained(llvm::drop_begin(gradients.back()), name))
      gradients.back().push_back(name);
  return llvm::Error::success();
}

static llvm::Error setEmit(FlagState &state, StringRef name) {
  for (const OutputForm &form : kOutputForms)
    if (form.name == name)
      state.kind = form.kind;
  return state.kind ? llvm::Error::success()
                    : makeError("--emit takes exe, shared, static, object, llvm, asm, ptx or mlir");
}

OutputKind getKindByExtension(StringRef path) {
  const OutputForm *form =
      std::ranges::find(kOutputForms, llvm::sys::path::extension(path), &OutputForm::extension);
  return form == std::end(kOutputForms) ? OutputKind::Executable : form->kind;
}

static llvm::Error setName(FlagState &state, StringRef name) {
  if (!isValidModelName(name))
    return makeError(
        "--name must be a C identifier that is no keyword and does not start with sluice, not '{0}'", name);
  return set(state.options.output.name, name);
}

static llvm::Error setTarget(FlagState &state, StringRef name) {
  state.usesGpu = name == "cuda";
  return llvm::is_contained({"cpu", "cuda"}, name)
             ? llvm::Error::success()
             : makeError("there is no target '{0}'; choose cpu or cuda", name);
}

static llvm::Error setStopAfter(FlagState &state, StringRef name) {
  state.options.stopAfter = findPhase(name);
  if (!state.options.stopAfter)
    return makeError("there is no phase '{0}'; the phases are {1}", name,
                     llvm::join(ArrayRef(kPhaseNames), ", "));
  return llvm::Error::success();
}

/// The prefix of the dialect may be left out.
static llvm::Error disablePass(FlagState &state, StringRef name) {
  for (StringRef pass : kOptionalPasses) {
    if (pass == name || pass == ("prim-" + name).str()) {
      state.options.passes.disabled.insert(pass);
      return llvm::Error::success();
    }
  }
  return makeError("'{0}' cannot be disabled; these can: {1}", name,
                   llvm::join(ArrayRef(kOptionalPasses), ", "));
}

/// Each is a copy of the entry's code.
static constexpr int64_t kMostMicroBatches = 256;

static constexpr int64_t kMostJobs = 1024;

static llvm::Error parseCount(StringRef flag, StringRef text, int64_t least, int64_t most, int64_t &count) {
  if (text.getAsInteger(10, count) || count < least || count > most)
    return makeError("{0} takes a number from {1} to {2}, not '{3}'", flag, least, most, text);
  return llvm::Error::success();
}

static bool parsePositive(StringRef text, double &number) {
  return llvm::to_float(text, number) && number > 0 && number < 1e18;
}

static llvm::Error parseBytes(StringRef text, int64_t &bytes) {
  StringRef digits = text;
  digits.consume_back_insensitive("b");
  size_t power = digits.empty() ? StringRef::npos : StringRef("kmgt").find(llvm::toLower(digits.back()));
  double scale = power == StringRef::npos ? 1 : std::pow(1e3, power + 1);
  double number = 0;
  if (!parsePositive(digits.drop_back(scale > 1 ? 1 : 0), number) || number * scale < 1 ||
      number * scale > 1e18)
    return makeError("--device-memory takes a size such as 500MB or 16GB, not '{0}'", text);
  bytes = static_cast<int64_t>(number * scale);
  return llvm::Error::success();
}

static llvm::Error parseNetwork(StringRef text, Link &network) {
  auto [bandwidth, latency] = text.split(',');
  if (!parsePositive(bandwidth, network.bytesPerSecond) || !parsePositive(latency, network.latency))
    return makeError(
        "--network takes gigabytes a second, a comma, and microseconds of latency, as in 1.2,50");
  network = {network.bytesPerSecond * 1e9, network.latency * 1e-6};
  return llvm::Error::success();
}

static llvm::Error setDevices(FlagState &state, llvm::Expected<SmallVector<DeviceName>> devices) {
  if (llvm::Error error = devices.takeError())
    return error;
  if (!std::exchange(state.getDistribution().devices, *devices).empty())
    return makeError("name the devices once, with --devices or with --ranks");
  return llvm::Error::success();
}

static llvm::Error setProcessCount(FlagState &state, StringRef text) {
  int64_t count = 0;
  if (llvm::Error error = parseCount("--ranks", text, 1, kMostProcesses, count))
    return error;
  return setDevices(state, llvm::map_to_vector(llvm::seq(count), [](int64_t process) {
                      return DeviceName{.process = process};
                    }));
}

static llvm::Error addPlacementRule(FlagState &state, StringRef rule) {
  if (!rule.contains('='))
    return makeError("--place takes a pattern, then '=', then a device, not '{0}'", rule);
  state.getDistribution().rules.push_back(rule.str());
  return DeviceName::parse(rule.rsplit('=').second).takeError();
}

static constexpr Flag kFlags[] = {
    {"--entry", "NAME", "start an entry; the flags up to --clip-norm belong to it (default: main)", addEntry},
    {"--signature", "KEY", "take the inputs and outputs of a signature",
     [](FlagState &state, StringRef key) { return set(state.getEntry().signature, key); }, OfEntries},
    {"--feed", "TENSOR[=SHAPE]", "make a tensor an input; a SHAPE is 2x?x3 or scalar", addFeed, OfEntries},
    {"--fetch", "TENSOR", "make a tensor an output",
     [](FlagState &state, StringRef name) { return append(state.getEntry().fetches, name); }, OfEntries},
    {"--run", "NODE", "run a node for its effects",
     [](FlagState &state, StringRef name) { return append(state.getEntry().targets, name); }, OfEntries},
    {"--state", "FEED=FETCH", "give a feed the previous call's fetch, or zeros at first",
     [](FlagState &state, StringRef text) { return appendPair(state.getEntry().states, text); }},
    {"--grad", "Y,X", "add the output grad/X: the gradient of the sum of Y", addGradient},
    {"--minimize", "LOSS", "make each call a step of training",
     [](FlagState &state, StringRef name) { return set(state.getEntry().training.minimized, name); }},
    {"--loss", "KIND", "compare a prediction with the new input labels, by mse, cross-entropy or another",
     [](FlagState &state, StringRef text) {
       return parseLoss(text).moveInto(state.getEntry().training.loss);
     }},
    {"--labels", "TENSOR", "take those labels from the graph",
     [](FlagState &state, StringRef name) { return set(state.getEntry().training.labels, name); }},
    {"--train", "PATTERN", "the variables or constants to update (default: all trainable variables)",
     [](FlagState &state, StringRef pattern) { return append(state.getEntry().training.patterns, pattern); }},
    {"--optimizer", "NAME",
     "sgd (the default), momentum, rmsprop, adam, adamw or another, also as 'adam(beta1=0.8)'",
     [](FlagState &state, StringRef text) {
       return parseOptimizer(text).moveInto(state.getEntry().training.optimizer);
     }},
    {"--learning-rate", "RATE", "a number, or a schedule such as 'cosine_decay(0.1, 5000)'",
     [](FlagState &state, StringRef text) {
       return parseRate(text).moveInto(state.getEntry().training.rate);
     }},
    {"--warmup", "STEPS", "raise the learning rate from 0 in these steps, before its schedule begins",
     [](FlagState &state, StringRef text) {
       return parseCount("--warmup", text, 1, INT32_MAX, state.getEntry().training.warmupSteps);
     }},
    {"--clip-norm", "NORM", "scale the gradients down to this norm, if theirs is larger",
     [](FlagState &state, StringRef text) { return state.getEntry().training.setClipNorm(text); }},
    {"--plain-gradient", "PATTERN",
     "differentiate what these nodes compute, in spite of their custom gradients",
     [](FlagState &state, StringRef pattern) {
       return append(state.options.passes.plainGradients, pattern);
     }},
    {"--queue-runners", "", "fill the queues in the background, as the MetaGraph's queue runners say",
     [](FlagState &state, StringRef) { return set(state.options.startsRunners); }},
    {"--bind", "TENSOR=VALUE", "fix a tensor to a literal or a .npy file",
     [](FlagState &state, StringRef text) { return appendPair(state.options.bindings, text); }},
    {"--init", "NODE", "run a node when an instance is created",
     [](FlagState &state, StringRef name) { return append(state.options.initializers, name); }},
    {"--mutable", "PATTERN", "keep these variables settable although no entry writes them",
     [](FlagState &state, StringRef pattern) {
       return append(state.options.passes.mutablePatterns, pattern);
     }},
    {"--races", "ACTION", "warn (the default), error or ignore: for effects that the graph leaves unordered",
     setRaces},
    {"--seed", "N", "pass the program a seed for the random ops that have none",
     [](FlagState &state, StringRef seed) {
       return append(state.options.programArguments, ("--seed=" + seed).str());
     },
     OfRun},
    {"--checkpoint", "PATH", "the variables' values: a prefix, one of its files, or its folder",
     [](FlagState &state, StringRef path) { return set(state.options.model.checkpoint, path); }, OfAll},
    {"--tags", "A,B", "choose one of a SavedModel's graphs (default: serve)",
     [](FlagState &state, StringRef tags) { return set(state.options.model.tags, tags); }, OfAll},
    {"--layer", "NAME=FORMULA", "compute a Keras layer or a custom activation by a formula such as x/127.5-1",
     [](FlagState &state, StringRef text) {
       std::vector<NamedValue> pairs;
       llvm::Error error = appendPair(pairs, text);
       for (const NamedValue &pair : pairs)
         state.options.model.layerFormulas[pair.name] = pair.value;
       return error;
     },
     OfAll},
    {"--extern", "OP=SYMBOL", "call a C function for an op; :float32[?,3] may follow for each output",
     [](FlagState &state, StringRef text) {
       return parseExtern(text).moveInto(state.options.externs.emplace_back());
     }},
    {"--link", "FILE", "link with an object or a library that defines such functions",
     [](FlagState &state, StringRef path) { return append(state.options.output.userFiles, path); }},
    {"--static", "", "make an executable that needs no library at all, not even glibc",
     [](FlagState &state, StringRef) { return set(state.options.output.isStatic); }},
    {"-o", "FILE", "the output",
     [](FlagState &state, StringRef path) { return set(state.options.output.path, path); }, OfWriters},
    {"--emit", "FORM", "exe, shared, static, object, llvm, asm, ptx or mlir (default: by the extension)",
     setEmit, OfCompile},
    {"--name", "NAME", "the prefix of a library's symbols (default: from -o)", setName, OfCompile},
    {"--depfile", "FILE", "write the files that were read as a rule for Make or Ninja",
     [](FlagState &state, StringRef path) { return set(state.options.depfile, path); }, OfCompile},
    {"--target", "NAME", "cpu (the default) or cuda", setTarget},
    {"--gpu", "NAMES", "the GPUs to build machine code for; later ones run it too (default: sm_80,sm_90)",
     setGpu},
    {"--cuda-libraries", "on|off",
     "off leaves out cuDNN and cuBLASLt, so that the program needs only the driver", setCudaLibraries},
    {"--devices", "LIST",
     "spread the graph over devices such as cpu:0,cpu:1,gpu:0, whose numbers are those of MPI's processes",
     [](FlagState &state, StringRef list) {
       return setDevices(state, parseDevices(llvm::to_vector_of<std::string>(llvm::split(list, ','))));
     }},
    {"--ranks", "N", "the same for the CPUs of N processes", setProcessCount},
    {"--place", "PATTERN=DEVICE", "put these nodes and variables on a device", addPlacementRule},
    {"--use-file-devices", "", "follow the device strings in the file",
     [](FlagState &state, StringRef) { return set(state.getDistribution().usesFileDevices); }},
    {"--device-memory", "SIZE", "what each device may hold, such as 500MB",
     [](FlagState &state, StringRef size) { return parseBytes(size, state.getDistribution().deviceMemory); }},
    {"--network", "GB/S,US",
     "the bandwidth and the latency between processes, for placing and predicting (default: 10,5)",
     [](FlagState &state, StringRef text) { return parseNetwork(text, state.getDistribution().network); }},
    {"--random-placement", "SEED", "place at random, to test a set-up with many transfers",
     [](FlagState &state, StringRef seed) {
       return parseCount("--random-placement", seed, 0, INT64_MAX, state.getDistribution().randomSeed);
     }},
    {"--micro-batches", "N", "pass the batch through the devices in N parts, as a pipeline",
     [](FlagState &state, StringRef count) {
       return parseCount("--micro-batches", count, 1, kMostMicroBatches,
                         state.getDistribution().microBatches);
     }},
    {"--replicas", "N", "give each of N processes the whole graph and a part of the batch",
     [](FlagState &state, StringRef count) {
       return parseCount("--replicas", count, 1, kMostProcesses, state.getDistribution().replicas);
     }},
    {"--compress", "bf16", "send float32 tensors between processes as bfloat16",
     [](FlagState &state, StringRef type) {
       return type == "bf16" ? set(state.getDistribution().compresses) : makeError("--compress takes bf16");
     }},
    {"--cpu", "NAME",
     "native (the default), portable, x86-64-v2, -v3, -v4, portable-arm, armv8-a, or a processor's name",
     [](FlagState &state, StringRef name) {
       state.choosesCpu = true;
       return set(state.options.target.cpu, name);
     }},
    {"--tune", "NAME", "shape vectors and tiles for another processor than --cpu",
     [](FlagState &state, StringRef name) { return set(state.options.target.tune, name); }},
    {"--precision", "NAME",
     "float32 (the default); bf16, or on a GPU float16 or tf32, rounds the factors of products",
     setPrecision},
    {"--quantize", "SCHEME",
     "store the large weights as weights8, weights4 or float16; int8 also computes in 8 bits",
     setQuantization},
    {"--calibrate", "F.npz",
     "inputs that give int8 its ranges, and on which any scheme's errors are measured",
     [](FlagState &state, StringRef path) { return set(state.options.calibrationData, path); }},
    {"--keep-float", "PATTERN", "do not quantise these layers",
     [](FlagState &state, StringRef pattern) {
       return append(state.options.passes.quantization.keepFloat, pattern);
     }},
    {"--profile", "", "make the program time its kernels",
     [](FlagState &state, StringRef) { return set(state.options.passes.profile); }},
    {"--check-numerics", "", "make the program stop at the node that first gives a NaN or an Inf",
     [](FlagState &state, StringRef) { return set(state.options.passes.checksNumerics); }},
    {"--watch", "PATTERN", "make the program write these tensors as .npy files, in each iteration",
     [](FlagState &state, StringRef pattern) { return append(state.options.passes.watched, pattern); }},
    {"--sanitize", "address", "give each tensor guarded memory, to find a kernel that oversteps it",
     setSanitizer},
    {"--allow-file-reads", "",
     "accept a graph that itself names files outside its own and the working folder",
     [](FlagState &state, StringRef) { return set(state.options.passes.allowsFileReads); }},
    {"--allow-saving", "", "accept a graph that writes checkpoints, but only under a name that it is fed",
     [](FlagState &state, StringRef) { return set(state.options.passes.allowsSaving); }},
    {"--shared-state", "",
     "trust no file's name in a variable or a queue, since other models write those too",
     [](FlagState &state, StringRef) { return set(state.options.passes.sharesState); }},
    {"--allow-file-writes", "", "accept a graph whose ops write files",
     [](FlagState &state, StringRef) { return set(state.options.passes.allowsFileWrites); }},
    {"--report", "[F.html]",
     "print the placement and the memory plan, or write a page with the kernels and that plan",
     [](FlagState &state, StringRef path) {
       state.options.report = true;
       return set(state.options.reportPage, path);
     },
     OfCompile},
    {"--trace", "F.json", "show the times from a run of a profiled program on that page",
     [](FlagState &state, StringRef path) { return set(state.options.trace, path); }, OfCompile},
    {"--cache", "", "keep a shared library in the cache in place of -o, and print its path",
     [](FlagState &state, StringRef) { return set(state.options.usesCache); }, OfCompile},
    {"--jobs", "N", "the threads that the compiler may use (default: all processors); the output is the same",
     [](FlagState &state, StringRef count) {
       return parseCount("--jobs", count, 1, kMostJobs, state.options.jobs);
     }},
    {"--stop-after", "PHASE", "print the IR after a phase, to -o or to the standard output", setStopAfter,
     OfCompile},
    {"--dump-ir", "FOLDER", "write the IR after each phase",
     [](FlagState &state, StringRef path) { return set(state.options.dumpFolder, path); }},
    {"--dump-weights", "", "put the weights in IR that is written, so that it can be compiled",
     [](FlagState &state, StringRef) { return set(state.options.dumpWeights); }},
    {"--disable", "PASS", "leave an optimisation out", disablePass},
    {"--interpret", "", "use the reference interpreter",
     [](FlagState &state, StringRef) { return set(state.options.interpret); }, OfRun},
    {"--json", "", "print JSON", [](FlagState &state, StringRef) { return set(state.options.inspect.json); },
     OfInspect},
    {"--svg", "FILE", "draw the graph with Graphviz",
     [](FlagState &state, StringRef path) { return set(state.options.inspect.drawing, path); }, OfInspect},
    {"--nodes", "PATTERN", "list these tensors with their shapes, or these keys of a checkpoint",
     [](FlagState &state, StringRef pattern) { return append(state.options.inspect.patterns, pattern); },
     OfInspect},
};

static StringRef getName(Command command) { return kCommandNames[static_cast<size_t>(command)]; }

llvm::Expected<Command> findCommand(StringRef name) {
  const StringLiteral *closest = std::ranges::min_element(
      kCommandNames, std::less(), [&](StringRef command) { return name.edit_distance(command); });
  if (*closest == name)
    return static_cast<Command>(closest - kCommandNames);
  if (name.edit_distance(*closest) <= closest->size() / 3)
    return makeError("there is no command '{0}'; did you mean {1}?", name, *closest);
  return makeError("there is no command '{0}'; use {1} or ops", name,
                   llvm::join(ArrayRef(kCommandNames), ", "));
}

static bool takes(Command command, const Flag &flag) {
  return flag.commands >> static_cast<int>(command) & 1;
}

static llvm::Expected<const Flag *> findFlag(Command command, StringRef name) {
  const Flag *closest = std::ranges::min_element(
      kFlags, std::less(), [&](const Flag &flag) { return name.edit_distance(flag.name); });
  if (closest->name != name) {
    bool isClose = name.edit_distance(closest->name) <= 2;
    if (runsProgram(command) && !isClose)
      return makeError("unknown flag '{0}'; the program's own flags go after --", name);
    return isClose ? makeError("unknown flag '{0}'; did you mean {1}?", name, closest->name)
                   : makeError("unknown flag '{0}'", name);
  }
  if (!takes(command, *closest))
    return makeError("`sluice {0}` does not take {1}", getName(command), name);
  return closest;
}

llvm::Error parseFlag(Command command, ArrayRef<std::string> &words, FlagState &state) {
  StringRef word = words.consume_front();
  auto [name, value] = word.split('=');
  llvm::Expected<const Flag *> flag = findFlag(command, name);
  if (!flag)
    return flag.takeError();
  bool takesValue = !(*flag)->value.empty();
  if ((*flag)->value.starts_with("["))
    takesValue = name != word || (!words.empty() && words.front().ends_with(".html"));
  if (!takesValue && name != word)
    return makeError("{0} takes no value", name);
  if (takesValue && name == word && !words.empty())
    value = words.consume_front();
  if (takesValue && value.empty())
    return makeError("{0} needs a value: {0} {1}", name, (*flag)->value);
  return (*flag)->apply(state, value);
}

void printUsage(raw_ostream &stream) {
  stream << "usage: sluice compile MODEL [flags] -o FILE\n"
            "       sluice run MODEL [flags] -- PROGRAM FLAGS\n"
            "       sluice inspect MODEL|CHECKPOINT [--json] [--svg FILE] [--nodes PATTERN]\n"
            "       sluice verify MODEL [flags] [-- [--input NAME=VALUE]... [--tolerance T]]\n"
            "       sluice export MODEL --checkpoint PATH -o OUT\n"
            "       sluice ops [--json|--markdown|--layers]\n\n"
            "MODEL is a SavedModel, a MetaGraph, a GraphDef, or a file of Keras or TensorFlow Lite.\n"
            "Only a MetaGraph or a GraphDef needs flags: each signature of the others is an entry.\n@FILE "
            "stands for the flags in that file.\n\n";
  for (const Flag &flag : kFlags) {
    stream << llvm::formatv("  {0,-25}{1}", (flag.name + " " + flag.value).str(), flag.help);
    if (llvm::has_single_bit<unsigned>(flag.commands))
      stream << " [" << kCommandNames[llvm::countr_zero<unsigned>(flag.commands)] << "]";
    stream << "\n";
  }
  stream << "\nexamples:\n"
            "  sluice inspect frozen.pb\n"
            "  sluice compile saved_model/ -o model && ./model --input x=in.npy\n"
            "  sluice compile frozen.pb --feed image:0=1x224x224x3 --fetch scores:0 -o libnet.so\n"
            "  sluice compile saved_model/ --minimize scores --loss cross-entropy --optimizer adam -o train\n"
            "  sluice verify saved_model/\n"
            "  sluice run saved_model/ -- --input 'x=[[1,2]]'\n";
}

} // namespace sluice
