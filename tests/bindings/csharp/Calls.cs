// Tests every part of the C# binding, including the mistakes that a game might make. It runs with either library.
using System;
using System.Linq;
using System.Threading.Tasks;
using Jostle;

static class Calls
{
    static void Expect(bool condition, string what)
    {
        if (!condition) throw new Exception("expected " + what);
    }

    static void ExpectEqual<T>(T actual, T expected, string what) =>
        Expect(Equals(actual, expected), $"{what} to be {expected}, not {actual}");

    static void ExpectNear(double actual, double expected, double tolerance, string what) =>
        Expect(Math.Abs(actual - expected) < tolerance, $"{what} to be near {expected}, not {actual}");

    static T Throws<T>(Action action) where T : Exception
    {
        try { action(); }
        catch (T error) { return error; }
        throw new Exception("expected " + typeof(T).Name);
    }

    static void Fails(Status status, string expectedText, Action action)
    {
        JostleException error = Throws<JostleException>(action);
        ExpectEqual(error.Status, status, "the status");
        Expect(error.Message.Contains(expectedText), $"{expectedText}, not {error.Message}");
    }

    static Agent Soldier(ulong id, double x, double z) =>
        new Agent { Id = id, Position = new Double3(x, 0, z), Radius = 0.4f, Height = 1.8f, Mass = 80 };

    static Frame Begin(World world, params Agent[] agents)
    {
        Frame frame = world.BeginFrame();
        frame.AgentCount = agents.Length;
        new Span<Agent>(agents).CopyTo(frame.Agents);
        frame.Handoffs.Clear();
        return frame;
    }

    static Obstacle Cube(uint id, double x) => new Obstacle
    {
        Id = id, Shape = Shape.Box, Position = new Double3(x, 0, 0), HalfExtents = new Float3(1, 1, 1),
    };

    static Query GroundAt(double x, double y) => new Query { Kind = QueryKind.Ground, Position = new Double3(x, y, 0) };

    static string IdsOf(Output output, int query) => string.Join(" ", output.HitsOf(query).ToArray().Select(h => h.Id));

    // Flat terrain of 4 by 4 samples, 1 m apart.
    static Geometry Tile(double x, float height)
    {
        var geometry = new Geometry();
        var field = new Heightfield { Position = new Double3(x, 0, 0), Spacing = new Float2(1, 1) };
        field.Columns = field.Rows = 4;
        geometry.Add(field, Enumerable.Repeat(height, 16).ToArray());
        return geometry;
    }

    // Three platforms 1 m high, at x = 0, 10 and 20, and a wall at x = -5.
    static Geometry Platforms()
    {
        var geometry = new Geometry();
        var field = new Heightfield { Position = new Double3(-1, -1, 0), Spacing = new Float2(2, 2), Id = 1 };
        field.Columns = field.Rows = 2;
        geometry.Add(field, new float[] { 1, 1, 1, 1 }, new byte[1]);
        geometry.Add(new Mesh { Position = new Double3(10, 0, 1), Id = 2 },
                     new float[] { -2, -2, 0, 2, -2, 0, 0, 2, 0 }, new[] { 0, 1, 2, 0, 0, 1 });
        geometry.Add(Cube(3, 20));
        geometry.Add(new Plane { Position = new Double3(-5, 0, 0), Normal = new Float3(1, 0, 0), Id = 9 });
        return geometry;
    }

    static void AgentsStandOnEveryKindOfGeometry(World world)
    {
        Level level = world.CreateLevel(Platforms());
        ExpectEqual(level.Info.TriangleCount, 1u, "the number of triangles");
        ExpectEqual(level.Info.SkippedCount, 1u, "the number of degenerate triangles");
        Geometry flipped = Platforms();
        flipped.Flags = GeometryFlags.FlipDiagonals;
        using (Level other = world.CreateLevel(flipped)) Expect(other.Info.Hash != level.Info.Hash, "another hash");
        Frame frame = Begin(world, Soldier(1, 0, 1), Soldier(2, 10, 1), Soldier(3, 20, 1), Soldier(4, 30, 1));
        frame.SetLevel(level);
        frame.ObstacleCount = frame.QueryCount = 1;
        frame.Obstacles.Fill(Cube(4, 30));
        frame.Queries.Fill(new Query
        {
            Kind = QueryKind.Sweep, Position = new Double3(-2, 0, 5), Direction = new Float3(-1, 0, 0), Distance = 9,
        });
        ulong sequence = world.Submit();
        level.Dispose();
        Output output = world.Wait(sequence);
        Result[] results = output.Results.ToArray();
        for (int i = 0; i < 4; i++) ExpectEqual(results[i].GroundId, (uint)i + 1, $"the ground of agent {i}");
        Hit[] hits = output.HitsOf(0).ToArray();
        ExpectEqual(output.Answers.Length, 1, "the number of answers");
        ExpectEqual(hits.Length, 1, "the number of hits");
        ExpectEqual(hits[0].Id, 9ul, "the id that the ray hit");
        ExpectNear(hits[0].Distance, 3, 1e-3, "the distance to the wall");
    }

    static void ImpulsesMoveAgentsAndLandingsAreEvents(World world)
    {
        Agent[] agents = { Soldier(1, 0, 0), Soldier(2, 10, 0), Soldier(0, 20, 0) };
        Frame frame = Begin(world, agents);
        Profile profile = Profile.Default(1);
        ExpectEqual(profile.MaxSpeed, 100f, "the default MaxSpeed");
        ExpectEqual(profile.PushResistance, 1f, "the default PushResistance");
        profile.Flags = ProfileFlags.Events;
        frame.ProfileCount = 1;
        frame.Profiles.Fill(profile);
        frame.Add(new Push { Id = 1, Impulse = new Float3(160, 0, 0) });
        frame.Add(new Blast { Position = new Double3(11, 0, 1), Radius = 3, Impulse = 400 });
        Expect(world.GetDescriptor() >= 0, "a descriptor");
        world.CheckRecording();
        Output output;
        Expect(world.TryWait(world.Submit(), 60000, out output), "the frame to be solved");
        output.Apply(agents);
        ExpectNear(agents[0].Velocity.X, 2, 1e-3, "the velocity after the push");
        Expect(agents[1].Velocity.X < -1, $"a velocity below -1 after the blast, not {agents[1].Velocity.X}");
        ExpectEqual(output.Events.Length, 2, "the number of events");
        ExpectEqual(output.Events.ToArray()[1].OtherKind, Kind.Geometry, "the second event's OtherKind");
        ExpectEqual(output.RejectedCount, 1u, "the number of rejected agents");
        Expect(output.ExplainRejection(2).Contains("id"), $"a reason about the id, not {output.ExplainRejection(2)}");
        Expect(output.ExplainRejection(0) == null, "no reason for the others");
    }

    static unsafe void SpansPointIntoTheRing(World world)
    {
        Frame frame = Begin(world, Soldier(1, 0, 0));
        Span<Agent> agents = frame.Agents;
        fixed (Agent* first = &agents[0]) first->Position.X = 7;
        GC.Collect();
        Expect(world.Wait(world.Submit()).Results.ToArray()[0].Position.X == 7, "the write to reach the solver");
    }

    static void AFrameAllocatesNothing(World world)
    {
        Agent[] agents = { Soldier(1, 0, 0) };
        long before = 0;
        for (int tick = 0; tick < 100; tick++)
        {
            if (tick == 1) before = GC.GetAllocatedBytesForCurrentThread();
            Frame frame = Begin(world, agents);
            frame.Add(new Push { Id = 1 });
            frame.Add(GroundAt(0, 0));
            world.Wait(world.Submit()).Apply(agents);
        }
        Expect(GC.GetAllocatedBytesForCurrentThread() == before, "no allocation");
    }

    static void ErrorsBecomeExceptionsWithTheLibrarysMessage(World world)
    {
        Fails(Status.Invalid, "substeps is 99", () => World.Open(new Options { Substeps = 99 }));
        Fails(Status.Invalid, "count is 999", () => World.SetThreads(999));
        Expect(Throws<JostleException>(() => World.Open(preset: "größe")).Message.Contains("größe"), "UTF-8");
        Frame frame = world.BeginFrame();
        Fails(Status.Invalid, "AgentCount is 9", () => frame.AgentCount = 9);
        Fails(Status.Invalid, "QueryCount is -1", () => frame.QueryCount = -1);
        frame.Dt = 1;
        Fails(Status.Invalid, "dt is 1", () => world.Submit());
        var geometry = new Geometry();
        Throws<ArgumentException>(() => geometry.Add(new Heightfield { Columns = 9, Rows = 9 }, new float[80]));
        Throws<ArgumentException>(() => geometry.Add(new Mesh(), new float[8], new int[3]));
        geometry.Add(new Mesh(), new float[9], new[] { 0, 1, -1 });
        Fails(Status.Invalid, "meshes[0].indices[2]", () => world.CreateLevel(geometry));
    }

    static void StaleObjectsThrowInsteadOfTouchingMemory(World world)
    {
        Level level = world.CreateLevel(Platforms()), disposed = world.CreateLevel(Platforms());
        disposed.Dispose();
        disposed.Dispose();
        Frame frame = Begin(world, Soldier(1, 0, 0));
        Throws<ObjectDisposedException>(() => frame.SetLevel(disposed));
        Output old = world.Wait(world.Submit());
        Fails(Status.Invalid, "submitted", () => frame.Agents.Clear());
        Throws<ArgumentException>(() => old.Apply(new Agent[0]));
        Throws<ArgumentOutOfRangeException>(() => old.HitsOf(0));
        world.BeginFrame();
        Output output = world.Wait(world.Submit());
        frame = world.BeginFrame();
        Fails(Status.Expired, "has been reused", () => old.Results.ToArray());
        world.Dispose();
        level.Dispose();
        Throws<ObjectDisposedException>(() => frame.Add(new Push()));
        Throws<ObjectDisposedException>(() => output.Results.ToArray());
        Throws<ObjectDisposedException>(() => world.BeginFrame());
        Throws<InvalidOperationException>(() => default(Output).Results.ToArray());
    }

    // A game engine's rotations can be passed unchanged: a positive rotation about z turns +x toward +y.
    static void RotationsFollowTheUsualFormulaWhereYIsUp()
    {
        using (World world = World.Open(new Options { MaxAgents = 1, UpAxis = Up.Y }))
        {
            var plank = new Obstacle { Id = 1, Shape = Shape.Box, HalfExtents = new Float3(3, 0.001f, 1) };
            plank.Rotation = new Float4(0, 0, (float)Math.Sin(0.25), (float)Math.Cos(0.25));
            plank.AngularVelocity = new Float3(0, 0, 6);
            Frame frame = world.BeginFrame();
            frame.ObstacleCount = frame.QueryCount = 1;
            frame.Obstacles.Fill(plank);
            frame.Queries.Fill(new Query
            {
                Kind = QueryKind.Sweep, Position = new Double3(1, 5, 0), Direction = new Float3(0, -1, 0), Distance = 9,
            });
            Hit hit = world.Wait(world.Submit()).HitsOf(0).ToArray()[0];
            ExpectNear(hit.Point.Y, Math.Tan(0.5 + 6.0 / 60), 0.01, "the height of the plank's +x end");
        }
    }

    // The cube in layer 2 stands between the agents and the goal. They could walk through it, but the area bars it.
    static Output March(World world, Agent[] agents, Order[] orders)
    {
        Frame frame = Begin(world, agents);
        frame.Handoffs.Fill(new Handoff { MaxAcceleration = 20 });
        frame.ProfileCount = frame.ObstacleCount = frame.AreaCount = frame.GoalCount = frame.QueryCount = 1;
        Profile profile = Profile.Default(1);
        profile.Mask = 1;
        profile.Flags = ProfileFlags.Avoids;
        frame.Profiles.Fill(profile);
        Obstacle pond = Cube(1, 4);
        pond.Layer = 2;
        frame.Obstacles.Fill(pond);
        frame.Areas.Fill(new Area { Layer = 2, Flags = AreaFlags.Barred });
        frame.Goals.Fill(new Goal { Id = 7, Position = new Double3(8, 0, 0) });
        new Span<Order>(orders).CopyTo(frame.Orders);
        frame.Queries.Fill(new Query
        {
            Kind = QueryKind.Path, Direction = new Float3(8, 0, 0), Filter = new Filter { IgnoreId = 1 }, MaxHits = 8,
        });
        Output output = world.Wait(world.Submit());
        output.Apply(agents);
        output.Orders.CopyTo(orders);
        return output;
    }

    static void AnAgentFollowsItsOrderAroundABarredArea()
    {
        using (World world = World.Open(new Options { MaxAgents = 2, MaxGoals = 1, MaxAreas = 1, RouteCacheMib = 64 }))
        {
            ExpectEqual(world.Options.RouteCacheMib, 64u, "RouteCacheMib");
            Agent[] agents = { Soldier(1, 0, 0), Soldier(2, -5, 0) };
            Order[] orders = { new Order { Goal = 7, Speed = 4 }, new Order { Goal = 9, Speed = 4 } };
            Output output = March(world, agents, orders);
            Expect(orders[0].Memory != 0, "the order's memory to change");
            Expect(output.ExplainRejection(1).Contains("order.goal is 9"), "a reason about the goal");
            Hit[] corners = output.HitsOf(0).ToArray();
            ExpectEqual(corners[0].Kind, Kind.Corner, "the kind of a path's hit");
            ExpectNear(corners[corners.Length - 1].Distance, 9, 0.8, "the length of the detour");
            for (int tick = 0; tick < 600 && (output.Results.ToArray()[0].Flags & ResultFlags.Arrived) == 0; tick++)
                output = March(world, agents, orders);
            Expect((output.Results.ToArray()[0].Flags & ResultFlags.Arrived) != 0, "the agent to arrive");
            ExpectNear(agents[0].Position.X, 8, 0.5, "where the agent stopped");
        }
    }

    static void AWorldWithoutMaxGoalsHasNoOrders(World world)
    {
        Frame frame = Begin(world, Soldier(1, 0, 0));
        Fails(Status.Invalid, "GoalCount is 1", () => frame.GoalCount = 1);
        ExpectEqual(frame.Orders.Length, 0, "the number of the frame's orders");
        ExpectEqual(world.Wait(world.Submit()).Orders.Length, 0, "the number of the output's orders");
    }

    static void AContinuedFrameHasTheResultsOfThoseThatMoved(World world)
    {
        Frame frame = Begin(world, Soldier(1, 0, 0), Soldier(2, 5, 0), Soldier(3, 10, 0));
        frame.Handoffs[1].Impulse = new Float3(80, 0, 0);
        ulong sequence = world.Submit();
        Fails(Status.Busy, "wait for frame 1", () => world.ContinueFrame());
        world.Wait(sequence);

        frame = world.ContinueFrame();
        ExpectEqual(frame.Agents[1].Velocity.X, 1f, "the velocity from the impulse");
        Output output = world.Wait(world.Submit());
        ExpectEqual(output.Results[1].Velocity.X, 1f, "the velocity once the impulse is spent");
        ExpectEqual(output.NextMoved(0), 1, "the first that moved");
        ExpectEqual(output.NextMoved(2), -1, "the next that moved");
    }

    static void AFrameNamesManyLevels(World world)
    {
        Level first = world.CreateLevel(Tile(0, 1)), second = Task.Run(() => world.StartLevel(Tile(10, 2))).Result;
        Level third = world.StartLevel(Tile(20, 3));
        ExpectEqual(second.Info.Hash, 0ul, "the hash before the build");
        Frame frame = world.BeginFrame();
        frame.SetLevel(first);
        frame.LevelCount = 3;
        frame.SetLevel(0, second);
        frame.SetLevel(2, third);
        Throws<ArgumentOutOfRangeException>(() => frame.SetLevel(3, first));
        Fails(Status.Invalid, "LevelCount is -1", () => frame.LevelCount = -1);
        Fails(Status.Busy, "levels[0] is not built", () => world.Submit());
        second.Wait();
        while (!third.TryWait(0)) { }
        Expect(second.Info.Hash != 0 && third.Info.Hash != 0, "hashes after the build");
        for (int i = 0; i < 3; i++) frame.Add(GroundAt(10 * i + 1, 1));
        Output output = world.Wait(world.Submit());
        for (int i = 0; i < 3; i++) ExpectNear(output.HitsOf(i)[0].Point.Z, i + 1, 1e-3, $"the height of tile {i}");

        frame = world.ContinueFrame();
        frame.LevelCount = 1;
        frame.LevelCount = 3;
        for (int i = 0; i < 3; i++) frame.Add(GroundAt(10 * i + 1, 1));
        output = world.Wait(world.Submit());
        ExpectEqual(output.HitsOf(1).Length, 1, "the hits on the tile that was kept");
        ExpectEqual(output.HitsOf(2).Length, 0, "the hits on the tile that was dropped");

        using (Level bad = world.StartLevel(Tile(0, float.NaN))) Fails(Status.Invalid, "heights", () => bad.Wait());
        third.Dispose();
        Throws<ObjectDisposedException>(() => third.TryWait(0));
    }

    static double HeightIn(World world, Level level, double x, double y)
    {
        Frame frame = world.BeginFrame();
        frame.SetLevel(level);
        int query = frame.Add(GroundAt(x, y));
        return world.Wait(world.Submit()).HitsOf(query)[0].Point.Z;
    }

    static void APatchMakesANewLevelAndKeepsTheOld(World world)
    {
        Level flat = world.CreateLevel(Tile(0, 1));
        float[] whole = Enumerable.Range(0, 16).Select(i => i / 10f).ToArray();
        var middle = new Patch { Column = 1, Row = 1, Columns = 2, Rows = 2, RowStride = 4 };
        var patches = new Patches();
        patches.Add(middle, whole, 5);
        patches.Add(new Patch { Column = 2, Row = 2, Columns = 1, Rows = 1 }, new float[] { -1 });
        Level both = flat.Patch(patches), one = flat.Patch(middle, whole, 5);
        Expect(both.Info.Hash != flat.Info.Hash && both.Info.Hash != one.Info.Hash, "three hashes");
        ExpectNear(HeightIn(world, flat, 1, 2), 1, 1e-3, "the old level's height");
        Throws<ArgumentException>(() => flat.Patch(middle, whole, 11));
        Throws<ArgumentException>(() => flat.Patch(new Patch { Columns = 1 << 16, Rows = (1 << 16) + 1 }, whole));
        Throws<ArgumentOutOfRangeException>(() => flat.Patch(middle, whole, -1));
        Fails(Status.Invalid, "patch_count is 0", () => flat.Patch(new Patches()));
        var elsewhere = new Patch { Heightfield = 1, Columns = 1, Rows = 1 };
        Fails(Status.Invalid, "heightfield", () => flat.Patch(elsewhere, whole));
        flat.Dispose();
        Throws<ObjectDisposedException>(() => flat.Patch(patches));
        ExpectNear(HeightIn(world, both, 1, 2), 0.9, 1e-3, "the height in the patch's second row");
        ExpectNear(HeightIn(world, both, 2, 2), -1, 1e-3, "the height from the later patch");
        ExpectNear(HeightIn(world, one, 2, 2), 1, 1e-3, "the height without the later patch");
    }

    // Agent 1 is at x = 0. Agent 2 is behind wall 7, agent 3 is in the open, and agent 4 is nearer than either.
    static Frame BeginSkirmish(World world)
    {
        Agent[] agents = { Soldier(1, 0, 0), Soldier(2, 4, 0), Soldier(3, -5, 0), Soldier(4, -2, 0) };
        agents[0].Team = 1;
        agents[1].Team = agents[2].Team = 2;
        agents[3].Team = 3;
        Frame frame = Begin(world, agents);
        frame.ObstacleCount = 1;
        frame.Obstacles.Fill(new Obstacle
        {
            Id = 7, Shape = Shape.Box, Position = new Double3(2, 0, 0), HalfExtents = new Float3(0.5f, 3, 3), Layer = 2,
        });
        return frame;
    }

    static void QueriesKnowOfWallsAndHostilities(World world)
    {
        Frame frame = BeginSkirmish(world);
        frame.HostilityCount = 2;
        Span<Hostility> hostilities = frame.Hostilities;
        hostilities[0] = new Hostility { Team = 1, OtherTeam = 2 };
        hostilities[1] = new Hostility { Team = 3, OtherTeam = 1, Flags = HostilityFlags.OneWay };
        var query = new Query { Kind = QueryKind.Nearest, Flags = QueryFlags.FromAgent, Distance = 9 };
        query.Filter = new Filter { IgnoreId = 1, Team = 1, TeamRule = TeamRule.Hostile };
        int nearest = frame.Add(query);
        query.Flags |= QueryFlags.InSight;
        int seen = frame.Add(query);
        query.Flags = QueryFlags.FromAgent | QueryFlags.FindGeometry | QueryFlags.SkipAgents;
        query.GeometryMask = 2;
        int wall = frame.Add(query);
        int box = frame.Add(new Query
        {
            Kind = QueryKind.Box, Position = new Double3(3, 0, 1), Direction = new Float3(1, 0, 0), Radius = 1,
            Distance = 0.5f, MaxHits = 4,
        });
        Output output = world.Wait(world.Submit());
        ExpectEqual(IdsOf(output, nearest), "2", "the nearest enemy");
        ExpectEqual(IdsOf(output, seen), "3", "the nearest enemy in sight");
        ExpectEqual(IdsOf(output, wall), "7", "the nearest wall");
        ExpectEqual(IdsOf(output, box), "7 2", "what is in the box");
    }

    static void ThreadsAddQueriesUntilTheFrameIsFull()
    {
        var options = new Options { MaxAgents = 1, MaxQueries = 64, MaxHits = 64, MaxHostilities = 1 };
        using (World world = World.Open(options))
        {
            Frame frame = world.BeginFrame();
            Fails(Status.Invalid, "HostilityCount is 2", () => frame.HostilityCount = 2);
            Fails(Status.Invalid, "kind", () => frame.Add(new Query()));
            Fails(Status.Capacity, "max_hits 64", () => frame.Add(new Query { Kind = QueryKind.Sphere, MaxHits = 65 }));
            var indices = new int[64];
            Parallel.For(0, 64, i => indices[i] = frame.Add(GroundAt(i, 0)));
            Fails(Status.Capacity, "max_queries 64", () => frame.Add(GroundAt(0, 0)));
            Output output = world.Wait(world.Submit());
            for (int i = 0; i < 64; i++) ExpectNear(output.HitsOf(indices[i])[0].Point.X, i, 1e-3, $"answer {i}");
        }
    }

    static string BlastVictims(World world, uint geometryMask)
    {
        BeginSkirmish(world).Add(new Blast
        {
            Id = 5, Position = new Double3(1, 0, 1), Radius = 4, Impulse = 80, GeometryMask = geometryMask,
            Flags = BlastFlags.Shielded | BlastFlags.Reports,
        });
        Event[] events = world.Wait(world.Submit()).Events.ToArray();
        Expect(events.All(e => e.OtherKind == Kind.Blast && e.OtherId == 5), "only the blast's events");
        ExpectNear(events[0].Strength, 1 - 0.6 / 4, 1e-3, "the strength at the nearest agent");
        return string.Join(" ", events.Select(e => e.Id));
    }

    static void AWallShieldsFromABlastThatReports(World world)
    {
        ExpectEqual(BlastVictims(world, 0), "1 4", "the victims");
        ExpectEqual(BlastVictims(world, 1), "1 2 4", "the victims when the wall's layer does not shield");
    }

    static void ASensorReportsWhoEntersAndLeaves(World world)
    {
        Agent runner = Soldier(1, 0, 0);
        runner.Velocity.X = 6;
        Frame frame = Begin(world, runner);
        frame.ObstacleCount = 2;
        Span<Obstacle> sensors = frame.Obstacles;
        sensors[0] = Cube(8, 0);
        sensors[0].Flags = ObstacleFlags.Sensor | ObstacleFlags.StartsEmpty;
        sensors[1] = Cube(9, 4);
        sensors[1].Flags = ObstacleFlags.Sensor;
        string story = "";
        for (int tick = 0; tick < 60; tick++)
        {
            foreach (Event e in world.Wait(world.Submit()).Events.ToArray()) story += $"{e.OtherKind} {e.OtherId};";
            sensors = world.ContinueFrame().Obstacles;
            sensors[0].Flags = ObstacleFlags.Sensor;
        }
        ExpectEqual(story, "SensorEntered 8;SensorLeft 8;SensorEntered 9;SensorLeft 9;", "the events");
    }

    static void AProfileLimitsSteeringAndSlowsASlide(World world)
    {
        Agent slider = Soldier(2, 50, 0);
        slider.Velocity.X = 3;
        Frame frame = Begin(world, Soldier(1, 0, 0), slider);
        Span<Handoff> handoffs = frame.Handoffs;
        handoffs[0] = new Handoff { DesiredVelocity = new Float3(9, 0, 0), MaxAcceleration = 50 };
        Profile profile = Profile.Default(1);
        profile.MaxSteeringSpeed = 2;
        profile.GroundFriction = 1;
        frame.ProfileCount = 1;
        frame.Profiles.Fill(profile);
        for (int tick = 0; tick < 60; tick++)
        {
            world.Wait(world.Submit());
            frame = world.ContinueFrame();
        }
        ExpectNear(frame.Agents[0].Velocity.X, 2, 1e-3, "the steered velocity");
        ExpectNear(frame.Agents[1].Velocity.X, 0, 1e-3, "the velocity after the slide");
    }

    // Plays game ticks 41 and 42, the second with the given team. support.sh reads the recording.
    static ulong[] HashesOfPeer(ushort team)
    {
        using (World world = World.Open(new Options { MaxAgents = 1, FlightSeconds = 5, FlightMib = 16 }))
        {
            ExpectEqual(world.Options.FlightSeconds, 5u, "FlightSeconds");
            ExpectEqual(world.Options.FlightMib, 16u, "FlightMib");
            Frame frame = Begin(world, Soldier(1, 0, 0));
            frame.GameTick = 41;
            ExpectEqual(world.Wait(world.Submit()).InputHash, 0ul, "the input hash that was not asked for");
            frame = world.ContinueFrame();
            frame.GameTick = 42;
            frame.Flags = FrameFlags.HashInputs;
            frame.Agents[0].Team = team;
            Output output = world.Wait(world.Submit());
            Throws<JostleException>(() => world.SaveFlightRecording("absent/flight.jrec"));
            ExpectEqual(world.SaveFlightRecording($"flüg-{team}.jrec"), $"flüg-{team}.jrec", "the saved name");
            return new[] { output.Hash, output.InputHash };
        }
    }

    static void TheInputHashAndTheFlightRecorderCatchAWrongTeam(World world)
    {
        ulong[] first = HashesOfPeer(1), second = HashesOfPeer(2);
        ExpectEqual(first[0], second[0], "the hash of the results");
        Expect(first[1] != second[1], "different input hashes");
        Fails(Status.Invalid, "flight", () => world.SaveFlightRecording("none.jrec"));
    }

    static void Main()
    {
        AnAgentFollowsItsOrderAroundABarredArea();
        RotationsFollowTheUsualFormulaWhereYIsUp();
        ThreadsAddQueriesUntilTheFrameIsFull();
        var tests = new Action<World>[]
        {
            AgentsStandOnEveryKindOfGeometry, ImpulsesMoveAgentsAndLandingsAreEvents, SpansPointIntoTheRing,
            AFrameAllocatesNothing, ErrorsBecomeExceptionsWithTheLibrarysMessage,
            StaleObjectsThrowInsteadOfTouchingMemory, AWorldWithoutMaxGoalsHasNoOrders,
            AContinuedFrameHasTheResultsOfThoseThatMoved, AFrameNamesManyLevels, APatchMakesANewLevelAndKeepsTheOld,
            QueriesKnowOfWallsAndHostilities, AWallShieldsFromABlastThatReports, ASensorReportsWhoEntersAndLeaves,
            AProfileLimitsSteeringAndSlowsASlide, TheInputHashAndTheFlightRecorderCatchAWrongTeam,
        };
        foreach (Action<World> test in tests)
        {
            using (World world = World.Open(new Options { MaxAgents = 8 }))
            {
                ExpectEqual(world.Options.MaxAgents, 8u, "MaxAgents");
                ExpectEqual(world.Options.Solver, Solver.Pbd, "the default solver");
                test(world);
            }
        }
    }
}
