#include "test/cuda-stand-in/ptx/Decoder.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <utility>

namespace stand_in::ptx {

static constexpr size_t kMostSharedBytes = 48 << 10;
static constexpr size_t kMostParameterBytes = 4096;

static bool isInWord(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) || std::strchr("_$%.", letter);
}

namespace {

/// Words, and single signs.
class Tokens {
public:
  explicit Tokens(std::string_view text) : rest(text) { next(); }

  std::string_view peek() const { return current; }
  std::string_view next();
  bool take(std::string_view token) { return current == token && !next().empty(); }
  void expect(std::string_view token) { require(take(token), "the syntax is unknown"); }
  /// An integer, or the bits of a float.
  uint64_t takeNumber();

  unsigned line = 1;

private:
  std::string_view rest;
  std::string_view current;
};

struct Declaration {
  std::string_view name;
  size_t elementBytes = 0;
  size_t bytes = 0;
  size_t alignment = 1;

  /// Gives it room at the end of a space, and returns its offset.
  size_t place(size_t &end) const {
    end = (end + alignment - 1) / alignment * alignment + bytes;
    return end - bytes;
  }
};

class Parser {
public:
  explicit Parser(std::string_view text) : tokens(text) {}

  Module parseModule();

  Tokens tokens;

private:
  Declaration parseDeclaration();
  void parseGlobal();
  void parseKernel();
  void parseRegisters();
  void parseStatement();
  Slot getConstant(uint64_t bits);
  Slot parseValue();
  Operand parseOperand();

  Module module;
  std::map<std::string_view, uint64_t> globals;
  /// A kernel has room only for those that it uses.
  std::map<std::string_view, Declaration> shared;

  Kernel *kernel = nullptr;
  std::map<std::string, Slot, std::less<>> names;
  std::map<std::string_view, size_t> labels;
  std::vector<std::pair<size_t, std::string_view>> branches;
};

} // namespace

std::string_view Tokens::next() {
  while (!rest.empty() &&
         (std::isspace(static_cast<unsigned char>(rest.front())) || rest.starts_with("//"))) {
    line += rest.front() == '\n' ? 1 : 0;
    rest.remove_prefix(rest.front() == '/' ? std::min(rest.find('\n'), rest.size()) : 1);
  }
  size_t length = std::ranges::find_if_not(rest, isInWord) - rest.begin();
  std::string_view token = rest.substr(0, std::max<size_t>(length, 1));
  rest.remove_prefix(token.size());
  return std::exchange(current, token);
}

uint64_t Tokens::takeNumber() {
  bool isNegative = take("-");
  std::string_view digits = next();
  bool isHexadecimal = digits.size() > 2 && digits[0] == '0' && std::strchr("xXfFdD", digits[1]);
  digits.remove_prefix(isHexadecimal ? 2 : 0);
  digits.remove_suffix(digits.ends_with('U') ? 1 : 0);
  uint64_t value = 0;
  auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, isHexadecimal ? 16 : 10);
  require(error == std::errc() && end == digits.end(), "a name or a number is unknown");
  return isNegative ? -value : value;
}

Declaration Parser::parseDeclaration() {
  Declaration declaration;
  while (tokens.peek().starts_with('.')) {
    if (tokens.take(".ptr")) {
      tokens.take(".global");
      if (tokens.take(".align"))
        tokens.takeNumber();
    } else if (tokens.take(".align")) {
      declaration.alignment = tokens.takeNumber();
    } else {
      std::optional<Type> type = Type::parse(tokens.next().substr(1));
      require(type.has_value(), "a type is unknown");
      declaration.bytes = declaration.elementBytes = type->bits / 8;
    }
  }
  declaration.alignment = std::max(declaration.alignment, declaration.elementBytes);
  declaration.name = tokens.next();
  if (tokens.take("[")) {
    declaration.bytes *= tokens.takeNumber();
    tokens.expect("]");
  }
  return declaration;
}

void Parser::parseGlobal() {
  Declaration declaration = parseDeclaration();
  uint64_t address = globals[declaration.name] = module.globals.emplace_back(allocate(declaration.bytes));
  std::memset(resolve(address, declaration.bytes), 0, declaration.bytes);
  if (tokens.take("=")) {
    tokens.take("{");
    do {
      uint64_t value = tokens.takeNumber();
      std::memcpy(resolve(address, declaration.elementBytes), &value, declaration.elementBytes);
      address += declaration.elementBytes;
    } while (tokens.take(","));
    tokens.take("}");
  }
  tokens.expect(";");
}

Slot Parser::getConstant(uint64_t bits) {
  auto [entry, isNew] = kernel->constants.try_emplace(bits, kernel->slots);
  kernel->slots += isNew ? 1 : 0;
  return entry->second;
}

Slot Parser::parseValue() {
  if (auto found = names.find(tokens.peek()); found != names.end()) {
    tokens.next();
    return found->second;
  }
  if (shared.contains(tokens.peek())) {
    const Declaration &declaration = shared[tokens.next()];
    return names[std::string(declaration.name)] = getConstant(declaration.place(kernel->sharedBytes));
  }
  return getConstant(globals.contains(tokens.peek()) ? globals[tokens.next()] : tokens.takeNumber());
}

Operand Parser::parseOperand() {
  Operand operand;
  if (tokens.take("{")) {
    do
      operand.slots.push_back(parseValue());
    while (tokens.take(","));
    tokens.expect("}");
    return operand;
  }
  bool isAddress = tokens.take("[");
  do
    operand.slots.push_back(parseValue());
  while (tokens.take("|"));
  if (tokens.take("+"))
    operand.offset = static_cast<int64_t>(tokens.takeNumber());
  if (isAddress)
    tokens.expect("]");
  return operand;
}

void Parser::parseRegisters() {
  do {
    std::string name(tokens.next());
    if (!tokens.take("<")) {
      names[name] = kernel->slots++;
      continue;
    }
    for (uint64_t number = tokens.takeNumber(); number-- > 0;)
      names[name + std::to_string(number)] = kernel->slots++;
    tokens.expect(">");
  } while (tokens.take(","));
}

void Parser::parseStatement() {
  unsigned line = tokens.line;
  bool isGuarded = tokens.take("@");
  bool isNegated = !isGuarded || tokens.take("!");
  Slot guard = isGuarded ? parseValue() : Slot{Zero};
  std::string_view word = tokens.next();
  if (tokens.take(":")) {
    labels[word] = kernel->instructions.size();
    return;
  }
  // Inline assembly may leave out the space before a type.
  if (word.starts_with(".reg")) {
    if (word == ".reg")
      tokens.next();
    parseRegisters();
  } else if (word == ".shared") {
    Declaration declaration = parseDeclaration();
    shared[declaration.name] = declaration;
  } else if (word == ".local") {
    Declaration declaration = parseDeclaration();
    names[std::string(declaration.name)] = getConstant(declaration.place(kernel->localBytes));
  } else if (word == ".pragma") {
    while (!tokens.peek().empty() && tokens.peek() != ";")
      tokens.next();
  } else {
    std::vector<Operand> operands;
    if (word == "bra" || word == "bra.uni")
      branches.emplace_back(kernel->instructions.size(), tokens.next());
    for (bool hasMore = tokens.peek() != ";"; hasMore; hasMore = tokens.take(","))
      operands.push_back(parseOperand());
    try {
      kernel->instructions.push_back(Decoder(word, std::move(operands)).decode());
    } catch (const Fault &fault) {
      throw Fault(std::string(word) + ": " + fault.what());
    }
    kernel->instructions.back().guard = guard;
    kernel->instructions.back().isNegated = isNegated;
    kernel->instructions.back().line = line;
  }
  tokens.expect(";");
}

void Parser::parseKernel() {
  std::string name(tokens.next());
  require(!module.kernels.contains(name), "two kernels have one name");
  kernel = &module.kernels[name];
  kernel->name = name;
  names = {{"_", Discarded},      {"%tid.x", ThreadId},      {"%laneid", LaneId},
           {"%ctaid.x", BlockId}, {"%ntid.x", BlockThreads}, {"%nctaid.x", GridBlocks}};
  tokens.expect("(");
  while (tokens.take(".param")) {
    Declaration declaration = parseDeclaration();
    kernel->parameters.push_back({declaration.place(kernel->parameterBytes), declaration.bytes});
    names[std::string(declaration.name)] = getConstant(kernel->parameters.back().offset);
    tokens.take(",");
  }
  tokens.expect(")");
  if (tokens.take(".reqntid"))
    kernel->requiredThreads = tokens.takeNumber();
  if (tokens.take(".minnctapersm"))
    tokens.takeNumber();
  tokens.expect("{");
  for (int depth = 1; depth > 0;) {
    if (tokens.take("{"))
      ++depth;
    else if (tokens.take("}"))
      --depth;
    else
      parseStatement();
  }
  for (auto [index, label] : std::exchange(branches, {})) {
    require(labels.contains(label), "a label is missing");
    kernel->instructions[index].target = labels[label];
  }
  labels.clear();
  require(kernel->sharedBytes <= kMostSharedBytes && kernel->parameterBytes <= kMostParameterBytes,
          "a kernel has too much shared memory or too many parameters");
}

Module Parser::parseModule() {
  for (std::string_view directive : {".version", ".target", ".address_size"}) {
    tokens.expect(directive);
    if (std::string_view value = tokens.next(); value.starts_with("sm_"))
      module.capability = std::stoi(std::string(value.substr(3)));
  }
  while (!tokens.peek().empty()) {
    tokens.take(".visible");
    if (tokens.take(".entry")) {
      parseKernel();
    } else if (tokens.take(".global") || tokens.take(".const")) {
      parseGlobal();
    } else {
      require(tokens.peek() == ".shared", "a directive is unknown");
      parseStatement();
    }
  }
  return std::move(module);
}

Module parse(std::string_view text) {
  Parser parser(text);
  try {
    return parser.parseModule();
  } catch (const Fault &fault) {
    throw Fault("line " + std::to_string(parser.tokens.line) + " of the PTX, before '" +
                    std::string(parser.tokens.peek()) + "': " + fault.what(),
                CUDA_ERROR_INVALID_PTX);
  }
}

} // namespace stand_in::ptx
