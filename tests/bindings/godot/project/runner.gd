# Runs the script that the first user argument names. Each of its methods whose name starts with "test_" gets a
# new instance. A test fails if it prints an error or a warning that it does not expect.
extends Node


class Messages:
	extends Logger
	var texts: PackedStringArray

	func _log_error(_function: String, _file: String, _line: int, code: String, rationale: String,
			_notify: bool, _type: int, _backtraces: Array[ScriptBacktrace]) -> void:
		texts.append(code + rationale)


var messages := Messages.new()


func _ready() -> void:
	var script: GDScript = load("res://%s.gd" % OS.get_cmdline_user_args()[0])
	var failures := 0
	var count := 0
	OS.add_logger(messages)
	for method: Dictionary in script.get_script_method_list() if script else []:
		if method.name.begins_with("test_"):
			count += 1
			failures += 0 if await run_test(script, method.name) else 1
	OS.remove_logger(messages)
	get_tree().quit(1 if failures > 0 or count == 0 else 0)


func run_test(script: GDScript, method: String) -> bool:
	await get_tree().process_frame
	var test: Node = script.new()
	add_child(test)
	await test.call(method)
	test.free()
	var has_passed := messages.texts.is_empty()
	print("passed " if has_passed else "FAILED ", method)
	for text in messages.texts:
		print("    ", text)
	messages.texts.clear()
	return has_passed
