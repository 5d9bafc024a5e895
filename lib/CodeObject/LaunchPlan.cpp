// A launch plan as JSON.

#include "ck/CodeObject/LaunchPlan.h"

#include "ck/CodeObject/JsonDepth.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using namespace ck;
using namespace llvm;

// The members of each record, named once for both printing and parsing.

static void visitMembers(Parameter &parameter, auto &&visit) {
  visit("kind", parameter.kind);
  visit("element", parameter.element);
  visit("shape", parameter.shape);
  visit("strides", parameter.strides);
  visit("written", parameter.written);
  visit("donor", parameter.donor);
  visit("alignment", parameter.alignment);
}

static void visitMembers(Requirement &requirement, auto &&visit) {
  visit("holds", requirement.holds);
  visit("message", requirement.message);
}

static void visitMembers(ArgumentRange &range, auto &&visit) {
  visit("argument", range.argument);
  visit("least", range.least);
  visit("most", range.most);
  visit("order", range.order);
}

static void visitMembers(Launch &launch, auto &&visit) {
  visit("kernel", launch.kernel);
  visit("when", launch.when);
  visit("grid", launch.grid);
  visit("block", launch.block);
  visit("arguments", launch.arguments);
  visit("operations", launch.operations);
  visit("operation_type", launch.operationType);
  visit("bytes", launch.bytes);
  visit("line", launch.line);
}

static void visitMembers(FunctionPlan &function, auto &&visit) {
  visit("name", function.name);
  visit("arguments", function.arguments);
  visit("results", function.results);
  visit("shared", function.shared);
  visit("requirements", function.requirements);
  visit("checks", function.checks);
  visit("counter_bytes", function.counterBytes);
  visit("workspace_bytes", function.workspaceBytes);
  visit("launches", function.launches);
  visit("ranges", function.ranges);
}

static void visitMembers(LaunchPlan &plan, auto &&visit) {
  int64_t version = LaunchPlan::currentVersion;
  visit("version", version);
  visit("target", plan.target);
  visit("compute_units", plan.computeUnits);
  visit("functions", plan.functions);
}

namespace {

template <typename T>
concept Record = requires(T &record) { visitMembers(record, [](StringRef, auto &) {}); };

/// In the order of the enumerations.
constexpr StringLiteral parameterKinds[] = {"tensor", "memref", "scalar"};
constexpr StringLiteral argumentKinds[] = {"argument", "result", "workspace", "word", "check"};
constexpr StringLiteral rangeOrders[] = {"any", "pairs", "ends", "starts"};

/// Records, and lists of them, take a line per member. Everything else stays on one line.
class Printer {
public:
  explicit Printer(raw_ostream &stream) : out(stream, 2) {}

  void print(Record auto &record) {
    out.object([&] {
      visitMembers(record, [&](StringRef name, auto &member) {
        out.attributeBegin(name);
        print(member);
        out.attributeEnd();
      });
    });
  }

  template <Record T>
  void print(std::vector<T> &records) {
    out.array([&] { for_each(records, [&](T &record) { print(record); }); });
  }

  void print(auto &value) { out.rawValue(formatv("{0}", flatten(value)).str()); }

private:
  static json::Value flatten(int64_t value) { return value; }
  static json::Value flatten(bool value) { return value; }
  static json::Value flatten(const std::string &value) { return json::fixUTF8(value); }
  static json::Value flatten(Parameter::Kind kind) { return parameterKinds[to_underlying(kind)]; }
  static json::Value flatten(ArgumentRange::Order order) {
    return rangeOrders[to_underlying(order)];
  }

  static json::Value flatten(const Expr &expr) {
    return expr.kind == Expr::Kind::Constant ? json::Value(expr.value) : printExpr(expr);
  }

  static json::Value flatten(const KernelArgument &argument) {
    return json::Object{{argumentKinds[to_underlying(argument.kind)], flatten(argument.value)}};
  }

  template <typename List, typename Element = typename List::value_type>
  static json::Value flatten(const List &list) {
    return json::Array(map_range(list, [](const Element &element) { return flatten(element); }));
  }

  json::OStream out;
};

/// Each `parse` reports to `path` what it expected, and returns whether it got that.
struct Parser {
  static bool refuse(json::Path path, StringLiteral message) {
    path.report(message);
    return false;
  }

  static bool parse(const json::Value &value, Record auto &record, json::Path path) {
    const json::Object *object = value.getAsObject();
    if (!object)
      return refuse(path, "expected an object");
    bool parsed = true;
    visitMembers(record, [&](StringRef name, auto &member) {
      const json::Value *found = object->get(name);
      // Older plans lack these.
      if (!found &&
          is_contained<StringRef>({"ranges", "alignment", "donor", "shared", "line"}, name))
        return;
      parsed = parsed && (found ? parse(*found, member, path.field(name))
                                : refuse(path.field(name), "missing value"));
    });
    return parsed;
  }

  static bool parse(const json::Value &value, Expr &expr, json::Path path) {
    std::optional<Expr> parsed = parseExpr(value.getAsString().value_or(""));
    if (std::optional<int64_t> constant = value.getAsInteger())
      parsed = Expr::constant(*constant);
    if (!parsed)
      return refuse(path, "expected an expression");
    expr = std::move(*parsed);
    return true;
  }

  template <typename Kind>
  static bool parseKind(StringRef name, ArrayRef<StringLiteral> names, Kind &kind,
                        json::Path path) {
    if (!is_contained(names, name))
      return refuse(path, "unknown kind");
    kind = static_cast<Kind>(find(names, name) - names.begin());
    return true;
  }

  static bool parse(const json::Value &value, Parameter::Kind &kind, json::Path path) {
    return parseKind(value.getAsString().value_or(""), parameterKinds, kind, path);
  }

  static bool parse(const json::Value &value, ArgumentRange::Order &order, json::Path path) {
    return parseKind(value.getAsString().value_or(""), rangeOrders, order, path);
  }

  static bool parse(const json::Value &value, KernelArgument &argument, json::Path path) {
    const json::Object *object = value.getAsObject();
    if (!object || object->size() != 1)
      return refuse(path, "expected an object with one member");
    const auto &[kind, expr] = *object->begin();
    return parseKind(kind, argumentKinds, argument.kind, path) && parse(expr, argument.value, path);
  }

  template <typename T>
  static bool parse(const json::Value &value, std::vector<T> &list, json::Path path) {
    const json::Array *array = value.getAsArray();
    if (!array)
      return refuse(path, "expected an array");
    list.resize(array->size());
    return all_of(seq<unsigned>(list.size()),
                  [&](unsigned i) { return parse((*array)[i], list[i], path.index(i)); });
  }

  template <typename T>
  static bool parse(const json::Value &value, std::array<T, 3> &triple, json::Path path) {
    std::vector<T> list;
    if (!parse(value, list, path))
      return false;
    if (list.size() != triple.size())
      return refuse(path, "expected three values");
    move(list, triple.begin());
    return true;
  }

  static bool parse(const json::Value &value, auto &plain, json::Path path) {
    return json::fromJSON(value, plain, path);
  }
};

/// Version 1 had no checks on the device.
void migrateFromVersion1(json::Object &plan) {
  if (json::Array *functions = plan.getArray("functions"))
    for (json::Value &function : *functions)
      if (json::Object *members = function.getAsObject())
        (*members)["checks"] = json::Array();
}

} // namespace

std::string ck::printPlan(const LaunchPlan &plan) {
  std::string text;
  raw_string_ostream stream(text);
  LaunchPlan copy = plan; // `visitMembers` serves the parser too, so it takes no constants.
  Printer(stream).print(copy);
  return text + "\n";
}

Expected<LaunchPlan> ck::parsePlan(StringRef json) {
  auto damaged = [](const Twine &cause) {
    return createStringError("the launch plan is damaged: " + cause);
  };
  if (nestsTooDeeply(json))
    return damaged("it nests too deeply");
  Expected<json::Value> value = json::parse(json);
  if (!value)
    return damaged(toString(value.takeError()));

  json::Object *object = value->getAsObject();
  std::optional<int64_t> version = object ? object->getInteger("version") : std::nullopt;
  if (version && (*version < LaunchPlan::oldestVersion || *version > LaunchPlan::currentVersion))
    return createStringError(formatv(
        "the launch plan has version {0}, but this build reads versions {1} to {2}; compile again",
        *version, LaunchPlan::oldestVersion, LaunchPlan::currentVersion));
  if (version == 1)
    migrateFromVersion1(*object);

  LaunchPlan plan;
  json::Path::Root root("plan");
  if (!Parser::parse(*value, plan, root))
    return damaged(toString(root.getError()));
  return plan;
}
