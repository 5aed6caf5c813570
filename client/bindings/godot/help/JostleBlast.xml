<?xml version="1.0" encoding="UTF-8" ?>
<class name="JostleBlast" inherits="Resource">
	<brief_description>
		An explosion that throws agents.
	</brief_description>
	<description>
		Pass it to [method JostleCrowd.add_blasts]. [signal JostleCrowd.blasted] gives it back, so a script that extends it can carry the damage.
	</description>
	<tutorials>
	</tutorials>
	<members>
		<member name="agent_mask" type="int" setter="set_agent_mask" getter="get_agent_mask" default="4294967295">
			The agents that count: those whose [member JostleProfile.collision_layer] has one of these layers. It cannot be 0.
		</member>
		<member name="body_mask" type="int" setter="set_body_mask" getter="get_body_mask" default="4294967295">
			The layers of the bodies that shield from it. It cannot be 0.
		</member>
		<member name="ignores_mass" type="bool" setter="set_ignores_mass" getter="get_ignores_mass" default="false">
			[member impulse] and [member lift] are changes of speed, whatever the mass.
		</member>
		<member name="impulse" type="float" setter="set_impulse" getter="get_impulse" default="600.0">
			The outward impulse. A negative one pulls inward.
		</member>
		<member name="lift" type="float" setter="set_lift" getter="get_lift" default="300.0">
			An upward impulse, added to the outward one.
		</member>
		<member name="no_falloff" type="bool" setter="set_no_falloff" getter="get_no_falloff" default="false">
			It has full strength throughout its radius. Otherwise it falls linearly to 0.
		</member>
		<member name="radius" type="float" setter="set_radius" getter="get_radius" default="5.0">
			How far it reaches, to the nearest point of an agent's capsule.
		</member>
		<member name="shielded" type="bool" setter="set_shielded" getter="get_shielded" default="true">
			It misses the agents that a body hides from it. Set it off a little above the ground.
		</member>
		<member name="team" type="int" setter="set_team" getter="get_team" default="0">
			The team that [member team_rule] compares each agent with.
		</member>
		<member name="team_rule" type="int" setter="set_team_rule" getter="get_team_rule" enum="JostleQuery.TeamRule" default="0">
			Which teams count.
		</member>
	</members>
</class>
