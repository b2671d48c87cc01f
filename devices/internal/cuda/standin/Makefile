# Builds the stand-ins into OUT, with the CUDA pieces in PIECES. The script build runs this.
# The objects of the interpreter, which take the longest, go to PTX_OUT and outlive changes to the other sources.

TARGET := targets/x86_64-linux
CXXFLAGS := -std=c++20 -O2 -fPIC -fno-semantic-interposition -Wall -Wextra -Werror \
	-isystem $(PIECES)/headers/$(TARGET)/include
LDFLAGS := -shared -Wl,-Bsymbolic,--no-undefined,-z,nodelete

# The interpreter's loops over lanes become the widest vectors that this machine has. Its results are the same on any.
PTX_FLAGS := -march=native -mtune=generic -mprefer-vector-width=512 -fvect-cost-model=dynamic -fvisibility=hidden \
	-ffp-contract=off -fno-math-errno -fno-trapping-math -fno-strict-aliasing -fwrapv

DRIVER := context copies memory modules queue report streams
INTERPRETER := $(patsubst src/ptx/%.cpp,$(PTX_OUT)/%.o,$(wildcard src/ptx/*.cpp))

.PHONY: driver libraries nccl
driver: $(OUT)/libcuda.so.1
libraries: $(OUT)/libraries/libcublasLt.so.12 $(OUT)/libraries/libcudnn.so.9
	for part in graph heuristic engines_precompiled engines_runtime_compiled; do \
		ln -sf libcudnn.so.9 $(OUT)/libraries/libcudnn_$$part.so.9; done
nccl: $(OUT)/nccl/libnccl.so.2

$(OUT)/libcuda.so.1: $(DRIVER:%=$(OUT)/%.o) $(INTERPRETER)
	$(CXX) $(LDFLAGS) -Wl,-soname,libcuda.so.1 $^ -o $@

$(OUT)/%.o: src/%.cpp
	$(CXX) $(CXXFLAGS) -c $< -o $@

$(PTX_OUT)/%.o: | src/ptx/%.cpp
	$(CXX) $(CXXFLAGS) $(PTX_FLAGS) -c $| -o $@

$(OUT)/libraries/libcublasLt.so.12: src/cublas.cpp
$(OUT)/libraries/libcudnn.so.9: src/cudnn.cpp
$(OUT)/nccl/libnccl.so.2: src/nccl.cpp
$(OUT)/libraries/libcublasLt.so.12 $(OUT)/libraries/libcudnn.so.9 $(OUT)/nccl/libnccl.so.2: $(OUT)/libcuda.so.1
	mkdir -p $(@D)
	$(CXX) $(CXXFLAGS) -isystem $(PIECES)/$(notdir $(@D))/include -isystem $(PIECES)/$(notdir $(@D))/$(TARGET)/include \
		$(LDFLAGS) -Wl,-soname,$(@F),-rpath,'$$ORIGIN/..' $(filter %.cpp,$^) $(OUT)/libcuda.so.1 -o $@
