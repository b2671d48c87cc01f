#include "report.h"

#include <cuda.h>

#include <cstdlib>
#include <fstream>
#include <iostream>
#include <map>
#include <mutex>
#include <set>
#include <sstream>

namespace standin {
namespace {

using Numbers = std::map<std::string, long>;

// Reads words such as "devices=2 hold=1".
Numbers parse(const char* text) {
  Numbers settings;
  std::istringstream words(text ? text : "");
  for (std::string word; words >> word;) {
    const size_t equals = word.find('=');
    settings[word.substr(0, equals)] = std::atol(word.c_str() + equals + 1);
  }
  return settings;
}

std::mutex mutex;
Numbers settings = parse(std::getenv("PIPE_STANDIN")), counts, unreported;
std::string findings;
std::set<std::string> modules;

}  // namespace

long setting(const std::string& name, long otherwise) {
  const std::lock_guard lock(mutex);
  const auto found = settings.find(name);
  return found == settings.end() ? otherwise : found->second;
}

void count(const std::string& name, long amount) {
  const std::lock_guard lock(mutex);
  counts[name] += amount;
  unreported[name] += amount;
}

void count_up_to(const std::string& name, long level) {
  const std::lock_guard lock(mutex);
  const long rise = std::max(level - counts[name], 0L);
  counts[name] += rise;
  unreported[name] += rise;
}

int enter(const std::string& function) {
  const std::string name = function.substr(0, function.find("_v2"));
  count(name);
  const int status = setting("status", CUDA_ERROR_LAUNCH_FAILED);
  const std::lock_guard lock(mutex);
  const auto fail = settings.find("fail." + name);
  return fail != settings.end() && fail->second == counts[name] ? status : 0;
}

void report(const std::string& line) {
  if (const char* path = std::getenv("PIPE_STANDIN_REPORT")) std::ofstream(path, std::ios::app) << line + "\n";
}

void report_counts() {
  const std::lock_guard lock(mutex);
  for (const auto& [name, amount] : unreported) report("count " + name + " " + std::to_string(amount));
  unreported.clear();
}

void keep_module(const std::string& text) {
  const std::lock_guard lock(mutex);
  modules.insert(text);
}

void find(const std::string& finding) {
  std::cerr << "stand-in driver: " + finding + "\n";
  report("finding " + finding);
  const std::lock_guard lock(mutex);
  findings += finding + "\n";
}

// Replaces the settings, and forgets the counts, findings and modules.
extern "C" void standinConfigure(const char* text) {
  const std::lock_guard lock(mutex);
  settings = parse(text);
  counts.clear();
  findings.clear();
  modules.clear();
}

extern "C" long standinCount(const char* name) {
  const std::lock_guard lock(mutex);
  return counts[name];
}

// Gives null past the last.
extern "C" const char* standinModule(long index) {
  const std::lock_guard lock(mutex);
  return index < std::ssize(modules) ? std::next(modules.begin(), index)->c_str() : nullptr;
}

// A line each, valid until the next finding.
extern "C" const char* standinFindings() {
  const std::lock_guard lock(mutex);
  return findings.c_str();
}

}  // namespace standin
