#include "examples/native/server.h"

#include <pthread.h>

#include <cstdio>
#include <system_error>

#include "include/prof.h"

namespace example {
namespace {

std::string Response(const std::string& status, const std::string& line) {
  return "HTTP/1.1 " + status +
         "\r\nConnection: close\r\nContent-Length: " + std::to_string(line.size() + 1) +
         "\r\n\r\n" + line + "\n";
}

// Empty unless the request is a GET.
std::string PathOf(const std::string& request) {
  constexpr std::string_view kGet = "GET ";
  if (!request.starts_with(kGet)) return "";
  return request.substr(kGet.size(), request.find_first_of(" ?", kGet.size()) - kGet.size());
}

}  // namespace

Server::Server(int port, int threads, Routes routes)
    : routes_(std::move(routes)), listener_(Socket::Listen(port)) {
  for (int i = 0; i < threads; ++i) {
    workers_.emplace_back([this, i](const std::stop_token& stop) {
      pthread_setname_np(pthread_self(), ("request-" + std::to_string(i)).c_str());
      AcceptUntil(stop);
    });
  }
}

Server::~Server() {
  for (std::jthread& worker : workers_) worker.request_stop();
  listener_.StopListening();
}

void Server::AcceptUntil(const std::stop_token& stop) const {
  while (!stop.stop_requested()) {
    try {
      Serve(listener_.Accept());
    } catch (const std::system_error& error) {
      if (!stop.stop_requested()) std::fprintf(stderr, "example-service: %s\n", error.what());
    }
  }
}

void Server::Serve(const Socket& peer) const {
  auto route = routes_.find(PathOf(peer.ReadUntil("\r\n\r\n")));
  if (route == routes_.end()) return peer.Write(Response("404 Not Found", "no such endpoint"));
  const libprof::LabelScope label("endpoint", route->first.c_str());
  const libprof::SpanScope span(route->first.c_str());
  peer.Write(Response("200 OK", route->second()));
}

}  // namespace example
