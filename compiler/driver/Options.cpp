#include "compiler/driver/Options.h"

#include "compiler/cpu/Target.h"
#include "compiler/cuda/Toolkit.h"
#include "compiler/driver/Cache.h"
#include "compiler/link/CNames.h"
#include "dialects/common/Errors.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/Path.h"

using namespace llvm;

namespace sluice {

namespace {

/// What parsing needs beyond the options themselves.
struct State {
  Options options;
  std::optional<OutputKind> kind;
  std::optional<bool> usesGpu;
  /// The last flag that means something only for a GPU.
  StringRef gpuFlag;

  EntryOptions &getEntry() {
    if (options.entries.empty())
      options.entries.push_back({.name = "main"});
    return options.entries.back();
  }
};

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
  /// Null for the flags that `Distribution` takes.
  Error (*apply)(State &, StringRef) = nullptr;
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

static Error set(std::string &field, StringRef value) {
  field = value;
  return Error::success();
}

static Error set(bool &field) {
  field = true;
  return Error::success();
}

static Error append(auto &list, StringRef value) {
  list.push_back(value.str());
  return Error::success();
}

static Error appendPair(std::vector<NamedValue> &list, StringRef text) {
  auto [name, value] = text.split('=');
  if (name.empty() || value.empty())
    return makeError("'{0}' must have a name, then '=', then a value", text);
  list.push_back({name.str(), value.str()});
  return Error::success();
}

static Error setRaces(State &state, StringRef action) {
  if (!is_contained({"warn", "error", "ignore"}, action))
    return makeError("--races takes warn, error or ignore");
  return set(state.options.passes.races, action);
}

static Error setPrecision(State &state, StringRef name) {
  std::optional<Precision> precision = StringSwitch<std::optional<Precision>>(name)
                                           .Case("float32", Precision::Float32)
                                           .Case("bf16", Precision::Bf16)
                                           .Case("tf32", Precision::Tf32)
                                           .Default(std::nullopt);
  if (!precision)
    return makeError("--precision takes float32, bf16 or tf32");
  state.options.passes.precision = *precision;
  return Error::success();
}

static Error setSanitizer(State &state, StringRef name) {
  return name == "address" ? set(state.options.passes.guardsBuffers) : makeError("--sanitize takes address");
}

static Error setGpu(State &state, StringRef name) {
  state.gpuFlag = "--gpu";
  state.options.passes.gpu = name;
  return cuda::Gpu::get(name).takeError();
}

static Error setCudaLibraries(State &state, StringRef choice) {
  state.gpuFlag = "--cuda-libraries";
  state.options.passes.usesCudaLibraries = choice == "on";
  return is_contained({"on", "off"}, choice) ? Error::success()
                                             : makeError("--cuda-libraries takes on or off");
}

static Error addEntry(State &state, StringRef name) {
  if (name.starts_with("<") || name.contains(':'))
    return makeError("an entry's name cannot start with '<' or hold a ':'");
  if (any_of(state.options.entries, [&](const EntryOptions &entry) { return entry.name == name; }))
    return makeError("there are two entries '{0}'", name);
  state.options.entries.push_back({.name = name.str()});
  return Error::success();
}

static Error addFeed(State &state, StringRef text) {
  auto [name, shapeText] = text.rsplit('=');
  FeedOption &feed = state.getEntry().feeds.emplace_back(FeedOption{.name = name.str()});
  if (name == text)
    return Error::success();
  SmallVector<int64_t> &shape = feed.shape.emplace();
  if (shapeText == "scalar")
    return Error::success();
  for (StringRef item : split(shapeText, 'x')) {
    int64_t size = mlir::ShapedType::kDynamic;
    if (item != "?" && (item.getAsInteger(10, size) || size < 0))
      return makeError("'{0}' is not a shape; write one as 2x?x3, or as scalar", shapeText);
    shape.push_back(size);
  }
  return Error::success();
}

/// Gradients of one tensor share their reverse pass.
static Error addGradient(State &state, StringRef text) {
  auto names = to_vector_of<std::string>(split(text, ','));
  if (names.size() < 2 || is_contained(names, ""))
    return makeError("--grad takes a tensor, a comma, and the tensor to differentiate it by, not '{0}'",
                     text);
  auto &gradients = state.getEntry().gradients;
  if (gradients.empty() || gradients.back().front() != names.front())
    gradients.push_back({names.front()});
  for (const std::string &name : drop_begin(names))
    if (!is_contained(drop_begin(gradients.back()), name))
      gradients.back().push_back(name);
  return Error::success();
}

static Error setEmit(State &state, StringRef name) {
  for (const OutputForm &form : kOutputForms)
    if (form.name == name)
      state.kind = form.kind;
  return state.kind ? Error::success()
                    : makeError("--emit takes exe, shared, static, object, llvm, asm, ptx or mlir");
}

static Error setName(State &state, StringRef name) {
  if (!isValidModelName(name))
    return makeError(
        "--name must be a C identifier that is no keyword and does not start with sluice, not '{0}'", name);
  return set(state.options.output.name, name);
}

static Error setTarget(State &state, StringRef name) {
  state.usesGpu = name == "cuda";
  return is_contained({"cpu", "cuda"}, name)
             ? Error::success()
             : makeError("there is no target '{0}'; choose cpu or cuda", name);
}

static Error setStopAfter(State &state, StringRef name) {
  state.options.stopAfter = findPhase(name);
  if (!state.options.stopAfter)
    return makeError("there is no phase '{0}'; the phases are {1}", name, join(ArrayRef(kPhaseNames), ", "));
  return Error::success();
}

/// The prefix of the dialect may be left out.
static Error disablePass(State &state, StringRef name) {
  for (StringRef pass : kOptionalPasses) {
    if (pass == name || pass == ("prim-" + name).str()) {
      state.options.passes.disabled.insert(pass);
      return Error::success();
    }
  }
  return makeError("'{0}' cannot be disabled; these can: {1}", name, join(ArrayRef(kOptionalPasses), ", "));
}

static constexpr Flag kFlags[] = {
    {"--entry", "NAME", "start an entry; the flags up to --clip-norm belong to it (default: main)", addEntry},
    {"--signature", "KEY", "take the inputs and outputs of a signature",
     [](State &state, StringRef key) { return set(state.getEntry().signature, key); }, OfEntries},
    {"--feed", "TENSOR[=SHAPE]", "make a tensor an input; a SHAPE is 2x?x3 or scalar", addFeed, OfEntries},
    {"--fetch", "TENSOR", "make a tensor an output",
     [](State &state, StringRef name) { return append(state.getEntry().fetches, name); }, OfEntries},
    {"--run", "NODE", "run a node for its effects",
     [](State &state, StringRef name) { return append(state.getEntry().targets, name); }, OfEntries},
    {"--state", "FEED=FETCH", "give a feed the previous call's fetch, or zeros at first",
     [](State &state, StringRef text) { return appendPair(state.getEntry().states, text); }},
    {"--grad", "Y,X", "add the output grad/X: the gradient of the sum of Y", addGradient},
    {"--minimize", "LOSS", "make each call a step of training",
     [](State &state, StringRef name) { return set(state.getEntry().training.minimized, name); }},
    {"--loss", "KIND", "mse or cross-entropy: compare a prediction with the new input labels",
     [](State &state, StringRef kind) { return state.getEntry().training.setLoss(kind); }},
    {"--labels", "TENSOR", "take those labels from the graph",
     [](State &state, StringRef name) { return set(state.getEntry().training.labels, name); }},
    {"--train", "PATTERN", "the variables or constants to update (default: all trainable variables)",
     [](State &state, StringRef pattern) { return append(state.getEntry().training.patterns, pattern); }},
    {"--optimizer", "NAME",
     "sgd (the default), momentum, rmsprop, adagrad or adam, also as 'adam(beta1=0.8)'",
     [](State &state, StringRef text) {
       return parseOptimizer(text).moveInto(state.getEntry().training.optimizer);
     }},
    {"--learning-rate", "RATE", "a number, or a schedule such as 'cosine_decay(0.1, 5000)'",
     [](State &state, StringRef text) { return parseRate(text).moveInto(state.getEntry().training.rate); }},
    {"--clip-norm", "NORM", "scale the gradients down to this norm, if theirs is larger",
     [](State &state, StringRef text) { return state.getEntry().training.setClipNorm(text); }},
    {"--queue-runners", "", "fill the queues in the background, as the MetaGraph's queue runners say",
     [](State &state, StringRef) { return set(state.options.startsRunners); }},
    {"--bind", "TENSOR=VALUE", "fix a tensor to a literal or a .npy file",
     [](State &state, StringRef text) { return appendPair(state.options.bindings, text); }},
    {"--init", "NODE", "run a node when an instance is created",
     [](State &state, StringRef name) { return append(state.options.initializers, name); }},
    {"--mutable", "PATTERN", "keep these variables settable although no entry writes them",
     [](State &state, StringRef pattern) { return append(state.options.passes.mutablePatterns, pattern); }},
    {"--races", "ACTION", "warn (the default), error or ignore: for effects that the graph leaves unordered",
     setRaces},
    {"--checkpoint", "PATH", "the variables' values: a prefix, one of its files, or its folder",
     [](State &state, StringRef path) { return set(state.options.model.checkpoint, path); }, OfAll},
    {"--tags", "A,B", "choose one of a SavedModel's graphs (default: serve)",
     [](State &state, StringRef tags) { return set(state.options.model.tags, tags); }, OfAll},
    {"--extern", "OP=SYMBOL", "call a C function for an op; :float32[?,3] may follow for each output",
     [](State &state, StringRef text) {
       return parseExtern(text).moveInto(state.options.externs.emplace_back());
     }},
    {"--link", "FILE", "link with an object or a library that defines such functions",
     [](State &state, StringRef path) { return append(state.options.output.userFiles, path); }},
    {"-o", "FILE", "the output",
     [](State &state, StringRef path) { return set(state.options.output.path, path); }, OfWriters},
    {"--emit", "FORM", "exe, shared, static, object, llvm, asm, ptx or mlir (default: by the extension)",
     setEmit, OfCompile},
    {"--name", "NAME", "the prefix of a library's symbols (default: from -o)", setName, OfCompile},
    {"--depfile", "FILE", "write the files that were read as a rule for Make or Ninja",
     [](State &state, StringRef path) { return set(state.options.depfile, path); }, OfCompile},
    {"--target", "NAME", "cpu (the default) or cuda", setTarget},
    {"--gpu", "NAME", "the oldest GPU that has to run the program (default: sm_80)", setGpu},
    {"--cuda-libraries", "on|off",
     "off leaves out cuDNN and cuBLASLt, so that the program needs only the driver", setCudaLibraries},
    {"--devices", "LIST",
     "spread the graph over devices such as cpu:0,cpu:1,gpu:0, whose numbers are MPI ranks"},
    {"--ranks", "N", "the same for the CPUs of N ranks"},
    {"--place", "PATTERN=DEVICE", "put these nodes and variables on a device"},
    {"--use-file-devices", "", "follow the device strings in the file"},
    {"--device-memory", "SIZE", "what each device may hold, such as 500MB"},
    {"--network", "GB/S,US",
     "the bandwidth and the latency between ranks, for placing and predicting (default: 10,5)"},
    {"--random-placement", "SEED", "place at random, to test a set-up with many transfers"},
    {"--micro-batches", "N", "pass the batch through the devices in N parts, as a pipeline"},
    {"--replicas", "N", "give each of N ranks the whole graph and a part of the batch"},
    {"--compress", "bf16", "send float32 tensors between ranks as bfloat16"},
    {"--cpu", "NAME", "native (the default), portable, x86-64, x86-64-v2, -v3, -v4, or a processor's name",
     [](State &state, StringRef name) { return set(state.options.passes.cpu, name); }},
    {"--tune", "NAME", "shape vectors and tiles for another processor than --cpu",
     [](State &state, StringRef name) { return set(state.options.passes.tune, name); }},
    {"--precision", "NAME",
     "float32 (the default); bf16 on a CPU or tf32 on a GPU rounds the factors of products", setPrecision},
    {"--profile", "", "make the program time its kernels",
     [](State &state, StringRef) { return set(state.options.passes.profile); }},
    {"--check-numerics", "", "make the program stop at the node that first gives a NaN or an Inf",
     [](State &state, StringRef) { return set(state.options.passes.checksNumerics); }},
    {"--watch", "PATTERN", "make the program write these tensors as .npy files, in each iteration",
     [](State &state, StringRef pattern) { return append(state.options.passes.watched, pattern); }},
    {"--sanitize", "address", "give each tensor guarded memory, to find a kernel that oversteps it",
     setSanitizer},
    {"--allow-file-writes", "", "accept a graph whose ops write files",
     [](State &state, StringRef) { return set(state.options.passes.allowsFileWrites); }},
    {"--report", "[F.html]",
     "print the placement and the memory plan, or write a page with the kernels and that plan",
     [](State &state, StringRef path) {
       state.options.report = true;
       return set(state.options.reportPage, path);
     },
     OfCompile},
    {"--trace", "F.json", "show the times from a run of a profiled program on that page",
     [](State &state, StringRef path) { return set(state.options.trace, path); }, OfCompile},
    {"--cache", "", "keep a shared library in the cache in place of -o, and print its path",
     [](State &state, StringRef) { return set(state.options.usesCache); }, OfCompile},
    {"--stop-after", "PHASE", "print the IR after a phase, to -o or to the standard output", setStopAfter,
     OfCompile},
    {"--dump-ir", "FOLDER", "write the IR after each phase",
     [](State &state, StringRef path) { return set(state.options.dumpFolder, path); }},
    {"--dump-weights", "", "put the weights in IR that is written, so that it can be compiled",
     [](State &state, StringRef) { return set(state.options.dumpWeights); }},
    {"--disable", "PASS", "leave an optimisation out", disablePass},
    {"--interpret", "", "use the reference interpreter",
     [](State &state, StringRef) { return set(state.options.interpret); }, OfRun},
    {"--json", "", "print JSON", [](State &state, StringRef) { return set(state.options.inspect.json); },
     OfInspect},
    {"--svg", "FILE", "draw the graph with Graphviz",
     [](State &state, StringRef path) { return set(state.options.inspect.drawing, path); }, OfInspect},
    {"--nodes", "PATTERN", "list these tensors with their shapes, or these keys of a checkpoint",
     [](State &state, StringRef pattern) { return append(state.options.inspect.patterns, pattern); },
     OfInspect},
};

static StringRef getName(Command command) { return kCommandNames[static_cast<size_t>(command)]; }

Expected<Command> findCommand(StringRef name) {
  const StringLiteral *closest = std::ranges::min_element(
      kCommandNames, std::less(), [&](StringRef command) { return name.edit_distance(command); });
  if (*closest == name)
    return static_cast<Command>(closest - kCommandNames);
  if (name.edit_distance(*closest) <= closest->size() / 3)
    return makeError("there is no command '{0}'; did you mean {1}?", name, *closest);
  return makeError("there is no command '{0}'; use {1} or ops", name, join(ArrayRef(kCommandNames), ", "));
}

static bool runsProgram(Command command) { return command == Command::Run || command == Command::Verify; }

static bool takes(Command command, const Flag &flag) {
  return flag.commands >> static_cast<int>(command) & 1;
}

static Expected<const Flag *> findFlag(Command command, StringRef name) {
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

/// Takes one flag, and its value, from the front of `words`.
static Error parseFlag(Command command, ArrayRef<std::string> &words, State &state) {
  StringRef word = words.consume_front();
  auto [name, value] = word.split('=');
  Expected<const Flag *> flag = findFlag(command, name);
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
  return (*flag)->apply ? (*flag)->apply(state, value) : state.options.passes.distribution.set(name, value);
}

static Error chooseOutput(State &state) {
  LinkOptions &output = state.options.output;
  if (state.options.usesCache) {
    if (state.kind || !output.path.empty() || !output.name.empty() || state.options.stopAfter ||
        state.options.report || !state.options.depfile.empty())
      return makeError("--cache takes no other flag about the output");
    output = {
        .kind = OutputKind::Shared, .name = "model", .writesHeader = false, .userFiles = output.userFiles};
    return Error::success();
  }
  StringRef extension = sys::path::extension(output.path);
  const OutputForm *form = std::ranges::find(kOutputForms, extension, &OutputForm::extension);
  output.kind = state.kind.value_or(form == std::end(kOutputForms) ? OutputKind::Executable : form->kind);
  if (state.options.stopAfter)
    output.kind = OutputKind::Mlir;
  if (output.name.empty())
    output.name = deriveModelName(output.path);
  output.includesWeights = state.options.dumpWeights;
  bool isText = output.kind != OutputKind::Executable && !isLibrary(output.kind);
  if (!output.path.empty() && output.path != "-")
    return Error::success();
  return isText ? set(output.path, "-") : makeError("name the output with -o FILE");
}

/// PTX is only for one target, so asking for it is enough.
static Error chooseTarget(State &state) {
  PassOptions &passes = state.options.passes;
  bool wantsPtx = state.options.output.kind == OutputKind::Ptx;
  bool namesGpu = passes.distribution.hasGpu();
  passes.usesGpu = state.usesGpu.value_or(wantsPtx || namesGpu);
  if (!passes.distribution.devices.empty() && passes.usesGpu != namesGpu)
    return makeError(
        "the target does not agree with the devices; name each GPU in --devices, as in gpu:0,gpu:1");
  if (passes.precision == Precision::Tf32)
    state.gpuFlag = "--precision tf32";
  if (!passes.usesGpu && (wantsPtx || !state.gpuFlag.empty()))
    return makeError("{0} needs --target cuda", wantsPtx ? "PTX" : state.gpuFlag);
  if (passes.usesGpu && passes.precision == Precision::Bf16)
    return makeError("--precision bf16 is for the CPU; a GPU has tf32");
  if (passes.precision == Precision::Tf32 && !passes.usesCudaLibraries)
    return makeError("--precision tf32 needs the CUDA libraries");
  passes.cacheFolder = getCacheFolder();
  return Error::success();
}

static Error checkExterns(const Options &options) {
  if (options.externs.empty())
    return Error::success();
  if (options.interpret)
    return makeError("--interpret cannot call the functions of --extern");
  bool isLoadable =
      options.output.kind == OutputKind::Executable || options.output.kind == OutputKind::Shared;
  if (isLoadable && options.output.userFiles.empty())
    return makeError("--extern needs --link with the object or the library that defines {0}",
                     options.externs.front().symbol);
  return Error::success();
}

static Error checkMeasurements(const Options &options) {
  if (options.passes.profile && (options.interpret || isLibrary(options.output.kind)))
    return makeError("--profile needs a compiled executable, since only that prints");
  if (!options.passes.watched.empty() && isLibrary(options.output.kind))
    return makeError("--watch needs an executable, since only that writes files of its own");
  if (options.passes.guardsBuffers && (options.interpret || options.passes.usesGpu))
    return makeError("--sanitize needs a program that is compiled for the CPU");
  if (!options.trace.empty() && options.reportPage.empty())
    return makeError("--trace needs --report F.html");
  if (options.report && options.stopAfter.value_or(Phase::Codegen) < Phase::Schedule)
    return makeError("--report needs the phase schedule");
  return Error::success();
}

Expected<Options> parseOptions(Command command, ArrayRef<std::string> words) {
  State state;
  Options &options = state.options;
  while (!words.empty()) {
    if (runsProgram(command) && words.front() == "--") {
      options.programArguments = words.drop_front();
      break;
    }
    if (words.front().starts_with("-")) {
      if (Error error = parseFlag(command, words, state))
        return error;
    } else if (options.model.path.empty()) {
      options.model.path = words.consume_front();
    } else {
      return makeError("there can be only one model, but both '{0}' and '{1}' are given", options.model.path,
                       words.front());
    }
  }
  if (options.model.path.empty())
    return makeError("name a model: a SavedModel's folder, a GraphDef or a MetaGraph");
  if (command == Command::Inspect && !options.entries.empty() && options.inspect.drawing.empty())
    return makeError("`sluice inspect` takes an entry only for --svg");
  if (command == Command::Export && (options.model.checkpoint.empty() || options.output.path.empty()))
    return makeError(
        "`sluice export` needs --checkpoint with the trained weights, and -o with where to put the model");
  for (const EntryOptions &entry : options.entries)
    if (Error error = entry.training.check())
      return error;
  if (Error error = cpu::Target::get(options.passes.cpu, options.passes.tune).takeError())
    return error;
  if (Error error = command == Command::Compile ? chooseOutput(state) : Error::success())
    return error;
  if (Error error = chooseTarget(state))
    return error;
  if (Error error = options.passes.distribution.check())
    return error;
  if (options.interpret && options.passes.distribution.isAsked())
    return makeError("--interpret runs the whole graph on one device");
  if (Error error = checkExterns(options))
    return error;
  if (Error error = checkMeasurements(options))
    return error;
  return std::move(options);
}

void printUsage(raw_ostream &stream) {
  stream << "usage: sluice compile MODEL [flags] -o FILE\n"
            "       sluice run MODEL [flags] -- PROGRAM FLAGS\n"
            "       sluice inspect MODEL|CHECKPOINT [--json] [--svg FILE] [--nodes PATTERN]\n"
            "       sluice verify MODEL [flags] [-- [--input NAME=VALUE]... [--tolerance T]]\n"
            "       sluice export MODEL --checkpoint PATH -o OUT\n"
            "       sluice ops [--json|--markdown]\n\n"
            "MODEL is a SavedModel, a MetaGraph or a GraphDef. A SavedModel needs no flags: each signature "
            "is an entry.\n@FILE stands for the flags in that file.\n\n";
  for (const Flag &flag : kFlags) {
    stream << formatv("  {0,-25}{1}", (flag.name + " " + flag.value).str(), flag.help);
    if (has_single_bit<unsigned>(flag.commands))
      stream << " [" << kCommandNames[countr_zero<unsigned>(flag.commands)] << "]";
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
