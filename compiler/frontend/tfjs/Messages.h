// The JSON form of protocol buffers. Protobuf's own reader cannot serve, since our schema has bytes for
// texts, and lists of pairs for maps.
#pragma once

#include "compiler/frontend/keras/Config.h"

#include <google/protobuf/message.h>

namespace sluice::tfjs {

/// What the schema lacks is skipped, and a value of the wrong kind reads as zero.
void readMessage(keras::Config json, google::protobuf::Message &message);

} // namespace sluice::tfjs
