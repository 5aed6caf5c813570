<?xml version="1.0" encoding="UTF-8" ?>
<class name="JostleProfile" inherits="Resource">
	<brief_description>
		The size, movement and collisions of a kind of agent.
	</brief_description>
	<description>
		Pass it to [method JostleCrowd.spawn]. A change applies to all of its agents at the next step. A crowd can use 223 profiles at once, beside its default.
	</description>
	<tutorials>
	</tutorials>
	<members>
		<member name="acceleration" type="float" setter="set_acceleration" getter="get_acceleration" default="10.0">
			How fast its velocity may change toward the one that it wants. At 0 it coasts.
		</member>
		<member name="air_control" type="float" setter="set_air_control" getter="get_air_control" default="0.0">
			The fraction of [member acceleration] that it has in the air and on steep ground.
		</member>
		<member name="ally_softness" type="float" setter="set_ally_softness" getter="get_ally_softness" default="0.0">
			How far allies may overlap under pressure, from 0 for solid to 1 for passing through each other.
		</member>
		<member name="avoidance_enabled" type="bool" setter="set_avoidance_enabled" getter="get_avoidance_enabled" default="true">
			It looks ahead and steps around other agents, and gives way to allies while it is idle. Turn it off for a horde that should press on, which is also faster.
		</member>
		<member name="bounce" type="float" setter="set_bounce" getter="get_bounce" default="0.0">
			The fraction of its speed that it keeps on hitting a body.
		</member>
		<member name="collision_layer" type="int" setter="set_collision_layer" getter="get_collision_layer" default="1">
			Its layers; it cannot be 0. Two agents collide only if each one's layer is in the other's mask.
		</member>
		<member name="collision_mask" type="int" setter="set_collision_mask" getter="get_collision_mask" default="1">
			The layers of the bodies and agents that block it.
		</member>
		<member name="contact_monitor" type="bool" setter="set_contact_monitor" getter="get_contact_monitor" default="false">
			Its contacts are reported by [signal JostleCrowd.collided].
		</member>
		<member name="flying" type="bool" setter="set_flying" getter="get_flying" default="false">
			It has no gravity, steers in three dimensions, and goes straight to its target.
		</member>
		<member name="friction" type="float" setter="set_friction" getter="get_friction" default="0.0">
			Its friction against agents and walls.
		</member>
		<member name="gravity_scale" type="float" setter="set_gravity_scale" getter="get_gravity_scale" default="1.0">
			Multiplies [member ProjectSettings.physics/3d/default_gravity]. Gravity always points along -y.
		</member>
		<member name="ground_friction" type="float" setter="set_ground_friction" getter="get_ground_friction" default="0.0">
			While [member acceleration] is 0, the ground slows it by this times its gravity. Use it for corpses.
		</member>
		<member name="height" type="float" setter="set_height" getter="get_height" default="1.8">
			From its feet to the top of its head. Under two radii, it is a sphere.
		</member>
		<member name="mass" type="float" setter="set_mass" getter="get_mass" default="80.0">
			Heavier agents push lighter ones, and impulses move them less.
		</member>
		<member name="max_slope" type="float" setter="set_max_slope" getter="get_max_slope" default="0.87266463">
			The steepest slope that it walks on.
		</member>
		<member name="max_speed" type="float" setter="set_max_speed" getter="get_max_speed" default="100.0">
			Limits all of its motion, even falls and knock-backs.
		</member>
		<member name="min_contact_impulse" type="float" setter="set_min_contact_impulse" getter="get_min_contact_impulse" default="0.0">
			[member contact_monitor] reports only contacts with a greater impulse in one step. Standing gives 13 N·s at 80 kg and 60 ticks a second.
		</member>
		<member name="push_resistance" type="float" setter="set_push_resistance" getter="get_push_resistance" default="1.0">
			Multiplies its mass in contacts with agents, but not for impulses.
		</member>
		<member name="radius" type="float" setter="set_radius" getter="get_radius" default="0.4">
			The radius of its capsule. Routes keep to passages that are wide enough for it.
		</member>
		<member name="speed" type="float" setter="set_speed" getter="get_speed" default="3.5">
			How fast it follows an order.
		</member>
		<member name="stacks" type="bool" setter="set_stacks" getter="get_stacks" default="false">
			It may stand on other agents. Otherwise it slides off.
		</member>
		<member name="stays_on_ground" type="bool" setter="set_stays_on_ground" getter="get_stays_on_ground" default="false">
			Neither steering nor other agents can take it over a ledge. Impulses still can. An agent with an order always behaves so.
		</member>
		<member name="step_height" type="float" setter="set_step_height" getter="get_step_height" default="0.35">
			The tallest step that it walks up or down.
		</member>
		<member name="turn_speed" type="float" setter="set_turn_speed" getter="get_turn_speed" default="10.0">
			How fast its facing turns, in radians per second. Facing does not limit its motion.
		</member>
	</members>
</class>
