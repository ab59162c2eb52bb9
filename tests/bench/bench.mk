# The benchmarks; see docs/performance.md. For example: make bench BENCH_PARTS='peers dispatch'

.PHONY: bench history-bench-programs

bench:
	@deploy/install-deps.sh build run slurm bench
	+@$(SUBMAKE) history-bench-programs
	@CI_FARM_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests/support $(PYTHON) tests/bench/bench.py $(BENCH_PARTS)

history-bench-programs: programs $(BUILD)/bench/chronicler $(BUILD)/bench/bare-inserts
	@:

# So that they are kept in step with the store.
test-programs: history-bench-programs

$(BUILD)/bench/chronicler: $(call objects,$(addprefix tests/bench/,chronicler.c chronicle.c)) $(SERVER)
$(BUILD)/bench/bare-inserts: $(call objects,tests/bench/bare_inserts.c)
$(BUILD)/bench/chronicler $(BUILD)/bench/bare-inserts: $(COMMON)
	$(call step,LINK) $(LINK) -o $@ $(filter-out $(COMMON),$^) $(COMMON) \
		$(call libraries,$(LIBRARIES))
