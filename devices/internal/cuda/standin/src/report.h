// What a test sets and reads: settings, counters and findings. Safe on any thread.
#pragma once

#include <string>

namespace standin {

// Settings come from PIPE_STANDIN, and from standinConfigure. Package standin lists them.
long setting(const std::string& name, long otherwise);

// A sampled run is for counting what a large program does, and computes next to nothing. Memory stays zero, and so
// unmapped. A library computes only its first term, which is enough to pass the back end's check that it keeps NaN.
inline bool sampling() { return setting("sample", 0) > 0; }

// Counts a call, and gives the status that it was set to fail with, or 0.
int enter(const std::string& function);

void count(const std::string& name, long amount = 1);

// Keeps a counter at the highest level that it was given.
void count_up_to(const std::string& name, long level);

// Keeps the text of a generated module, for standinModule.
void keep_module(const std::string& text);

// Records a misuse that a real driver might have let pass.
void find(const std::string& finding);

// These add to the file PIPE_STANDIN_REPORT, if that is set: a line, or the counts since they were last written.
void report(const std::string& line);
void report_counts();

}  // namespace standin
