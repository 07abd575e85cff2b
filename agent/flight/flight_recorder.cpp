#include "agent/flight/flight_recorder.h"

namespace prof {

class FlightRecorder::State {};  // TODO
FlightRecorder::FlightRecorder(const Config&, Jvm&, Log&) {}
FlightRecorder::~FlightRecorder() = default;
Status FlightRecorder::Start(bool) { return OkStatus(); }
void FlightRecorder::AddTo(Batch&, Cut) {}
void FlightRecorder::Stop() {}

}  // namespace prof
