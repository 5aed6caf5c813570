# Runs the GDScript of the guide, which check.sh has gathered into one file.
extends "res://suite.gd"


func test_the_army_gathers_strikes_and_is_thrown() -> void:
	add_body(box(200, 1, 200), at(0, 2.5, 0))
	var crowd: JostleCrowd = load("res://guide.gd").new()
	add_child(crowd)
	var arrivals := listen(crowd.arrived)
	var blasts := listen(crowd.blasted)
	check_equal(feet(crowd, crowd.army).y, 3.0)
	run(crowd, 12)
	check(not arrivals.is_empty(), "arrivals")
	crowd.spawn([feet(crowd, crowd.army)], null, 2)
	crowd.strike()
	crowd.explode(feet(crowd, crowd.army))
	crowd.step(DT)
	check_equal([crowd.get_agent_count(), blasts.size()], [1000, 1])
