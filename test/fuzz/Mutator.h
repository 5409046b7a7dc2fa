// Changes a graph in ways that leave it a valid message, so that the changes reach past the importer.
#pragma once

#include "compiler/frontend/tensorflow/Schema.pb.h"

#include <random>

namespace sluice::fuzz {

class Mutator {
public:
  Mutator(schema::Graph &graph, unsigned seed) : graph(graph), random(seed) {}

  void mutate();
  /// Adds a node of `other`, with the constants that it takes, and feeds it from this graph.
  void graft(const schema::Graph &other);
  /// Keeps one node, as the last, and those that it needs.
  void prune();

private:
  int choose(int count) { return static_cast<int>(random() % count); }
  int64_t chooseInteger(int64_t present);
  std::string chooseTensor();
  schema::Node &chooseNode();
  void changeField(google::protobuf::Message &message);
  void changeValue(google::protobuf::Message &message, const google::protobuf::FieldDescriptor *field,
                   int index);
  void changeType();
  void changeShape(schema::Shape &shape);
  void changeSource(schema::Node &node);

  schema::Graph &graph;
  std::mt19937 random;
};

} // namespace sluice::fuzz
