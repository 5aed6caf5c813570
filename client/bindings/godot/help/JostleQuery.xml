<?xml version="1.0" encoding="UTF-8" ?>
<class name="JostleQuery" inherits="Resource">
	<brief_description>
		A question about where agents and bodies are.
	</brief_description>
	<description>
		Pass it to [method JostleCrowd.query_at] or [method JostleCrowd.query_from], which ask it many times at once and return [JostleAnswers]. They copy its values, so it may be changed afterwards.
	</description>
	<tutorials>
	</tutorials>
	<members>
		<member name="agent_mask" type="int" setter="set_agent_mask" getter="get_agent_mask" default="4294967295">
			The agents that count: those whose [member JostleProfile.collision_layer] has one of these layers. It cannot be 0.
		</member>
		<member name="body_mask" type="int" setter="set_body_mask" getter="get_body_mask" default="4294967295">
			The layers of the bodies to find. If it finds no bodies, the layers that block sight. It cannot be 0.
		</member>
		<member name="box_size" type="Vector3" setter="set_box_size" getter="get_box_size" default="Vector3(1, 1, 1)">
			The size of a box. Its z is along the query's direction.
		</member>
		<member name="distance" type="float" setter="set_distance" getter="get_distance" default="10.0">
			The reach of a sphere, a sector or a search for the nearest, and the length of a sweep. A ground query looks this far up and down, or without limit at 0.
		</member>
		<member name="half_angle" type="float" setter="set_half_angle" getter="get_half_angle" default="0.7853982">
			Half of the angle of a sector.
		</member>
		<member name="in_sight" type="bool" setter="set_in_sight" getter="get_in_sight" default="false">
			Leaves out the agents whose heads a body hides. It is for spheres, sectors, boxes and searches for the nearest.
		</member>
		<member name="kind" type="int" setter="set_kind" getter="get_kind" enum="JostleQuery.Kind" default="3">
			The shape of the query.
		</member>
		<member name="max_hits" type="int" setter="set_max_hits" getter="get_max_hits" default="1">
			The most hits of each query. The nearest are kept. For a path, the first corners and the end are.
		</member>
		<member name="offset" type="Vector3" setter="set_offset" getter="get_offset" default="Vector3(0, 0, 0)">
			Is added to each position, or to the feet of each asker, in global axes. Raise a ray with it.
		</member>
		<member name="radius" type="float" setter="set_radius" getter="get_radius" default="0.0">
			The radius of the sphere that a sweep moves. 0 gives a ray.
		</member>
		<member name="targets" type="int" setter="set_targets" getter="get_targets" enum="JostleQuery.Targets" default="0">
			Whether it finds agents, bodies or both. A character counts as an agent. A sector finds only agents.
		</member>
		<member name="team" type="int" setter="set_team" getter="get_team" default="0">
			The team that [member team_rule] compares each agent with. In [method JostleCrowd.query_from], 0 means the asker's.
		</member>
		<member name="team_rule" type="int" setter="set_team_rule" getter="get_team_rule" enum="JostleQuery.TeamRule" default="0">
			Which teams count.
		</member>
	</members>
	<constants>
		<constant name="KIND_SPHERE" value="1" enum="Kind">
			Finds what is within [member distance].
		</constant>
		<constant name="KIND_SECTOR" value="2" enum="Kind">
			As a sphere, but only within [member half_angle] of the direction, seen from above.
		</constant>
		<constant name="KIND_NEAREST" value="3" enum="Kind">
			As a sphere, but more than [member max_hits] are expected, so the rest set no flag.
		</constant>
		<constant name="KIND_SWEEP" value="4" enum="Kind">
			Casts a ray or a sphere along the direction.
		</constant>
		<constant name="KIND_PATH" value="5" enum="Kind">
			Finds a route. The hits are its corners, whose distances are measured along it. The last is the route's end.
		</constant>
		<constant name="KIND_BOX" value="6" enum="Kind">
			Finds what overlaps an upright box, such as the site of a building.
		</constant>
		<constant name="KIND_GROUND" value="7" enum="Kind">
			Finds the highest body straight above or below.
		</constant>
		<constant name="TARGETS_USUAL" value="0" enum="Targets">
			Both for a sweep or a box, and otherwise agents.
		</constant>
		<constant name="TARGETS_AGENTS" value="1" enum="Targets">
			Only agents.
		</constant>
		<constant name="TARGETS_BODIES" value="2" enum="Targets">
			Only bodies.
		</constant>
		<constant name="TARGETS_BOTH" value="3" enum="Targets">
			Agents and bodies.
		</constant>
		<constant name="TEAM_ANY" value="0" enum="TeamRule">
			All agents.
		</constant>
		<constant name="TEAM_ALLIES" value="1" enum="TeamRule">
			Those of the team, unless it is 0.
		</constant>
		<constant name="TEAM_ENEMIES" value="2" enum="TeamRule">
			All but the allies.
		</constant>
		<constant name="TEAM_HOSTILE" value="3" enum="TeamRule">
			The teams that [method JostleCrowd.set_hostile] has set against the team.
		</constant>
	</constants>
</class>
