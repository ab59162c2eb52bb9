# The benchmarks; see docs/performance.md. For example: make bench BENCH_PARTS='peers dispatch'

.PHONY: bench history-bench-programs

bench:
	@deploy/install-deps.sh build run slurm bench $(if $(filter watching,$(or $(BENCH_PARTS),watching)),test)
	+@$(SUBMAKE) history-bench-programs
	@CI_FARM_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests/support:tests \
		$(PYTHON) tests/bench/bench.py $(BENCH_PARTS)

history-bench-programs: programs $(BUILD)/bench/generate-history $(BUILD)/bench/bare-inserts
	@:

# The tests build them too, so that they keep compiling when the store changes.
test-programs: history-bench-programs

$(BUILD)/bench/generate-history: \
	$(call objects,$(addprefix tests/bench/,generate_history.c synthetic_lab.c)) $(SERVER)
$(BUILD)/bench/bare-inserts: $(call objects,tests/bench/bare_inserts.c)
$(BUILD)/bench/generate-history $(BUILD)/bench/bare-inserts: $(COMMON)
	$(call step,LINK) $(LINK) -o $@ $(filter-out $(COMMON),$^) $(COMMON) \
		$(call libraries,$(LIBRARIES))
