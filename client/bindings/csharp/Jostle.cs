// jostle's frame API for C#. It needs unsafe code, Span<T> and a 64-bit process. It calls libjostle, or with
// JOSTLE_EMBEDDED defined, libjostle-embedded. Only the NuGet package defines JOSTLE_PACKAGE, with which the choice is
// made at run time. The names, units and rules are those of <jostle.h>.
// MIT licence.
using System;
using System.Collections.Generic;
using System.Runtime.InteropServices;
using System.Text;

#pragma warning disable 169, 649 // reserved fields are unused, and some fields are written only by the library
#if !__MonoCS__
#pragma warning disable 8603, 8604, 8625 // a project may enable nullable references, and mcs rejects #nullable disable
#endif

namespace Jostle
{
    // ---- Constants

    public enum Status
    {
        Ok = 0,
        Invalid = -1,
        Unavailable = -2,
        Denied = -3,
        Capacity = -4,
        Mismatch = -5,
        Busy = -6,
        Timeout = -7,
        Expired = -8,
        System = -9,
        Storage = -13,
    }

    public enum Solver : uint { Default = 0, Pbd = 1, Avbd = 2 }

    public enum Up : uint { Z = 0, Y = 1 }

    [Flags] public enum WorldFlags : uint { None = 0, NoFloor = 1 << 0, NoGravity = 1 << 1 }

    [Flags]
    public enum AgentFlags : ushort
    {
        None = 0,
        Kinematic = 1 << 0,
        Flying = 1 << 1,
        Disabled = 1 << 2,
        OwnFloor = 1 << 3,
        Ghost = 1 << 4,
        Holds = 1 << 5,
    }

    [Flags]
    public enum ResultFlags : uint
    {
        None = 0,
        Grounded = 1 << 0,
        OnSteep = 1 << 1,
        TouchedAgent = 1 << 2,
        TouchedWall = 1 << 3,
        Crushed = 1 << 4,
        Overcrowded = 1 << 5,
        Rejected = 1 << 6,
        Arrived = 1 << 7,
        NoRoute = 1 << 8,
    }

    [Flags]
    public enum ProfileFlags : uint
    {
        None = 0,
        Stacks = 1 << 0,
        Events = 1 << 1,
        Avoids = 1 << 2,
        StaysOnGround = 1 << 3,
    }

    [Flags] public enum GeometryFlags : uint { None = 0, FlipDiagonals = 1 << 0 }

    public enum Shape : uint { Sphere = 1, Box = 2, Cylinder = 3 }

    [Flags] public enum ObstacleFlags : uint { None = 0, Sensor = 1 << 0, StartsEmpty = 1 << 1 }

    public enum TeamRule : ushort { Any = 0, Allies = 1, Enemies = 2, Hostile = 3 }

    [Flags] public enum HostilityFlags : uint { None = 0, OneWay = 1 << 0 }

    [Flags]
    public enum BlastFlags : uint
    {
        None = 0,
        NoFalloff = 1 << 0,
        IgnoreMass = 1 << 1,
        Shielded = 1 << 2,
        Reports = 1 << 3,
    }

    public enum Kind : uint { Agent = 0, Geometry = 1, Corner = 2, Blast = 3, SensorEntered = 4, SensorLeft = 5 }

    public enum QueryKind : uint { Sphere = 1, Sector = 2, Nearest = 3, Sweep = 4, Path = 5, Box = 6, Ground = 7 }

    [Flags]
    public enum QueryFlags : uint
    {
        None = 0,
        SkipAgents = 1 << 0,
        SkipGeometry = 1 << 1,
        FirstHits = 1 << 2,
        FromAgent = 1 << 3,
        InSight = 1 << 4,
        FindGeometry = 1 << 5,
    }

    [Flags] public enum AnswerFlags : uint { None = 0, Truncated = 1 << 0, Rejected = 1 << 1, NoRoute = 1 << 2 }

    [Flags] public enum AreaFlags : uint { None = 0, Barred = 1 << 0 }

    [Flags] public enum FrameFlags : uint { None = 0, HashInputs = 1 << 0 }

    [Flags] public enum OutputFlags : uint { None = 0, Partial = 1 << 0, EventsTruncated = 1 << 1 }

    // ---- Records

    [StructLayout(LayoutKind.Sequential)]
    public struct Float2
    {
        public float X, Y;
        public Float2(float x, float y) { X = x; Y = y; }
    }

    [StructLayout(LayoutKind.Sequential)]
    public struct Float3
    {
        public float X, Y, Z;
        public Float3(float x, float y, float z) { X = x; Y = y; Z = z; }
    }

    [StructLayout(LayoutKind.Sequential)]
    public struct Float4
    {
        public float X, Y, Z, W;
        public Float4(float x, float y, float z, float w) { X = x; Y = y; Z = z; W = w; }
    }

    [StructLayout(LayoutKind.Sequential)]
    public struct Double3
    {
        public double X, Y, Z;
        public Double3(double x, double y, double z) { X = x; Y = y; Z = z; }
    }

    /// <summary>An upright capsule. Position is the point at its feet.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public struct Agent
    {
        public ulong Id;
        public Double3 Position;
        public Float3 Velocity;
        public float Radius, Height, Mass;
        public ushort Profile, Team;
        public AgentFlags Flags;
        public ushort Carry;
    }

    /// <summary>The game's input for one agent in one frame. If all is zero, the agent coasts.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public struct Handoff
    {
        public Float3 DesiredVelocity;
        public float MaxAcceleration;
        public Float3 Impulse;
        public float FloorHeight;
    }

    /// <summary>One agent's state at the end of a frame, with a summary of its contacts.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public struct Result
    {
        public Double3 Position;
        public Float3 Velocity, GroundNormal;
        public float Pressure;
        public uint GroundId;
        public ResultFlags Flags;
        public ushort Contacts, Carry;
    }

    /// <summary>Settings shared by one kind of agent. Start from Profile.Default.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public struct Profile
    {
        public uint Layer, Mask;
        public float MaxSpeed, GravityScale, AirControl, Friction, Restitution;
        public float StepHeight, MaxSlope, PushResistance, AllySoftness;
        public ProfileFlags Flags;
        public float EventImpulse, MaxSteeringSpeed, GroundFriction;
        private uint reserved0;

        public static Profile Default(float unitsPerMetre) => Native.jostle_default_profile(unitsPerMetre);
    }

    /// <summary>A sphere, box or cylinder that agents cannot move, or a sensor that reports who enters and
    /// leaves it.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public struct Obstacle
    {
        public Double3 Position;
        public Float4 Rotation;
        public Float3 HalfExtents, Velocity, AngularVelocity;
        public uint Id;
        public Shape Shape;
        public uint Layer;
        public ObstacleFlags Flags;
        private uint reserved;
    }

    /// <summary>An impulse for the agent with this id.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public struct Push
    {
        public ulong Id;
        public Float3 Impulse;
        private uint reserved;
    }

    /// <summary>Makes two teams hostile, for TeamRule.Hostile. Teams that no record pairs are neutral.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public struct Hostility
    {
        public ushort Team, OtherTeam;
        public HostilityFlags Flags;
    }

    /// <summary>Selects the agents that a blast or a query applies to. If all is zero, it selects them
    /// all.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public struct Filter
    {
        public ulong IgnoreId;
        public uint Mask;
        public ushort Team;
        public TeamRule TeamRule;
    }

    /// <summary>A radial impulse on the agents near a point.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public struct Blast
    {
        public Double3 Position;
        public float Radius, Impulse, Lift;
        public BlastFlags Flags;
        public Filter Filter;
        public uint Id, GeometryMask;
    }

    /// <summary>One frame's contact between an agent and another agent or geometry, a blast that hit the agent, or a
    /// sensor that it entered or left.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public struct Event
    {
        public ulong Id, OtherId;
        public Double3 Point;
        public Float3 Normal;
        public float Impulse;
        public Kind OtherKind;
        public float Strength;
    }

    /// <summary>A spatial query, evaluated against the positions at the end of the frame.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public struct Query
    {
        public Double3 Position;
        public Float3 Direction;
        public float Distance, Radius, HalfAngle;
        public Filter Filter;
        public QueryKind Kind;
        public QueryFlags Flags;
        public uint MaxHits, GeometryMask;
    }

    /// <summary>The result of one query. Output.HitsOf returns its hits.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public struct Answer
    {
        public uint FirstHit, HitCount;
        public AnswerFlags Flags;
        private uint reserved;
    }

    /// <summary>One agent, piece of geometry or corner of a route that a query found.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public struct Hit
    {
        public ulong Id;
        public Double3 Point;
        public Float3 Normal;
        public float Distance;
        public Kind Kind;
        public uint Index;
    }

    /// <summary>A place that agents are sent to. Goals with the same id form one destination.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public struct Goal
    {
        public Double3 Position;
        public float Radius;
        public uint Id, Flags;
        private uint reserved;
    }

    /// <summary>Where one agent is going. Memory is part of the agent's state: take it from Output.Orders, or set it
    /// to 0 for a new order.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public struct Order
    {
        public uint Goal;
        public float Speed;
        public Float2 Offset;
        public ulong Memory;
    }

    /// <summary>The cost of walking in some layers of the geometry.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public struct Area
    {
        public uint Layer, Mask;
        public float Cost;
        public AreaFlags Flags;
    }

    /// <summary>An infinite plane. The half-space behind it is solid.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public struct Plane
    {
        public Double3 Position;
        public Float3 Normal;
        public uint Id, Layer;
        private uint reserved;
    }

    /// <summary>A grid of terrain heights. Pass the heights to Geometry.Add.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public struct Heightfield
    {
        public Double3 Position;
        public Float2 Spacing;
        public uint Columns, Rows;
        internal IntPtr Heights, Holes;
        public uint Id, Layer;
    }

    /// <summary>A triangle mesh. Pass the vertices and indices to Geometry.Add.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public struct Mesh
    {
        public Double3 Position;
        internal IntPtr Vertices, Indices;
        internal uint VertexCount, TriangleCount;
        public uint Id, Layer;
    }

    /// <summary>A rectangle of one heightfield's samples. Pass its new heights to Level.Patch or
    /// Patches.Add.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public struct Patch
    {
        internal IntPtr Heights;
        public uint RowStride, Heightfield, Column, Row, Columns, Rows;
    }

    /// <summary>A world's settings. A field left at zero gets its default. The name, preset and socket are arguments
    /// of World.Open.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public struct Options
    {
        internal uint Size;
        public uint SimulationVersion;
        internal IntPtr Socket, Name, Preset;
        public uint Members, MaxAgents, MaxObstacles, Substeps;
        public Solver Solver;
        public float Gravity, UnitsPerMetre;
        public Up UpAxis;
        public WorldFlags Flags;
        private uint reserved;
        public uint MaxPushes, MaxBlasts, MaxQueries, MaxHits, MaxEvents, Sweeps;
        public float AvbdPenalty, AvbdAlpha, AvbdBeta;
        public uint StragglerTimeoutMs;
        public uint MaxGoals, MaxAreas, RouteCacheMib, MaxHostilities, FlightSeconds, FlightMib;

        public const uint NoTimeout = uint.MaxValue;
        public const uint SubstepsAuto = uint.MaxValue;
    }

    /// <summary>Describes a built level. Lockstep peers should compare its Hash.</summary>
    [StructLayout(LayoutKind.Sequential)]
    public struct LevelInfo
    {
        public ulong Hash, SizeBytes;
        public uint TriangleCount, SkippedCount;
    }

    // ---- Calls

    /// <summary>Thrown when a call fails. The message is that of jostle_last_error.</summary>
    public sealed class JostleException : Exception
    {
        public Status Status { get; }

        public JostleException(Status status, string message) : base(message) { Status = status; }
    }

    /// <summary>A simulation world. Only one thread at a time may call a world or its levels. Always dispose of a
    /// world: the garbage collector never closes one, since it cannot tell whether a span or a job still uses the
    /// world's memory.</summary>
    public sealed unsafe class World : IDisposable
    {
        readonly WorldHandle handle;
        ulong begun, submitted; // the sequence numbers of the last frame begun and the last submitted

        /// <summary>The options in effect, with every default filled in.</summary>
        public Options Options { get; }
        public ulong SettingsHash { get; }
        public uint SimulationVersion { get; }
        public uint RingSlots { get; }

        World(WorldHandle opened)
        {
            handle = opened;
            NativeInfo* info = Native.jostle_get_info(handle);
            Options = *info->Options;
            SettingsHash = info->SettingsHash;
            SimulationVersion = info->SimulationVersion;
            RingSlots = info->RingSlots;
        }

        /// <summary>Sets the number of threads for the worlds that libjostle-embedded opens from now on. 0 selects
        /// the default.</summary>
        public static void SetThreads(uint count) => Native.Check(Native.jostle_set_threads(count));

#if JOSTLE_PACKAGE
        /// <summary>Makes this process send its frames to the daemon, instead of solving them itself. Call it before
        /// any other method of jostle, including Profile.Default.</summary>
        /// <param name="library">The libjostle to load, which must be of the daemon's release. By default it is the
        /// package's. "libjostle.so.1" is the system's, which must not be older than the package.</param>
        public static void UseDaemon(string library = null) => Loader.UseDaemon(library);
#endif

        /// <summary>Opens a world. The name of a shared world, a preset and a socket are for the daemon.</summary>
        public static World Open(Options options = default(Options), string name = null, string preset = null,
                                 string socket = null)
        {
            if (IntPtr.Size != 8) throw new PlatformNotSupportedException("jostle needs a 64-bit process");
#if JOSTLE_PACKAGE
            Loader.RequireDaemonFor(name, nameof(name));
            Loader.RequireDaemonFor(preset, nameof(preset));
            Loader.RequireDaemonFor(socket, nameof(socket));
#endif
            using (var pins = new Pins())
            {
                options.Size = (uint)sizeof(Options);
                options.Name = pins.Add(Native.Encode(name, nameof(name)));
                options.Preset = pins.Add(Native.Encode(preset, nameof(preset)));
                options.Socket = pins.Add(Native.Encode(socket, nameof(socket)));
                IntPtr world;
                Native.Check(Native.jostle_open(&options, &world));
                return new World(new WorldHandle(world));
            }
        }

        /// <summary>Closes the world, which invalidates all of its spans, frames, outputs and levels. A repeated call
        /// does nothing.</summary>
        public void Dispose() => handle.Dispose();

        /// <summary>Copies the geometry, and blocks until the level is built.</summary>
        public Level CreateLevel(Geometry geometry)
        {
            if (geometry == null) throw new ArgumentNullException(nameof(geometry));
            using (var pins = new Pins())
            {
                NativeGeometry native = geometry.Pin(pins);
                IntPtr level;
                Native.Check(Native.jostle_create_level(Handle, &native, &level));
                return new Level(this, level, isBuilt: true);
            }
        }

        /// <summary>Copies the geometry, and returns a level that is built beside the world's frames. Use it once
        /// Level.Wait or Level.TryWait has succeeded. Any thread may call this, even during other calls on the
        /// world.</summary>
        public Level StartLevel(Geometry geometry)
        {
            if (geometry == null) throw new ArgumentNullException(nameof(geometry));
            using (var pins = new Pins())
            {
                NativeGeometry native = geometry.Pin(pins);
                IntPtr level;
                Native.Check(Native.jostle_start_level(Handle, &native, &level));
                return new Level(this, level, isBuilt: false);
            }
        }

        public Frame BeginFrame()
        {
            NativeFrame* frame;
            Native.Check(Native.jostle_begin_frame(Handle, &frame));
            begun = submitted + 1;
            return new Frame(this, frame, begun);
        }

        /// <summary>Begins a frame that goes on from the last one, which must have been waited for. It has that
        /// frame's records with the results applied, but no impulses, queries, pushes, blasts or
        /// GameTick.</summary>
        public Frame ContinueFrame()
        {
            NativeFrame* frame;
            Native.Check(Native.jostle_continue_frame(Handle, &frame));
            begun = submitted + 1;
            return new Frame(this, frame, begun);
        }

        /// <summary>Submits the current frame without waiting for it to be solved. Returns its sequence
        /// number.</summary>
        public ulong Submit()
        {
            ulong sequence;
            Native.Check(Native.jostle_submit(Handle, &sequence));
            return submitted = sequence;
        }

        public Output Wait(ulong sequence)
        {
            NativeOutput* output;
            Native.Check(Native.jostle_wait(Handle, sequence, -1, &output));
            return new Output(this, output);
        }

        /// <summary>Returns false if the frame is not solved within the timeout. A timeout of 0 polls.</summary>
        public bool TryWait(ulong sequence, int timeoutMs, out Output output)
        {
            NativeOutput* native;
            output = default(Output);
            Status status = Native.jostle_wait(Handle, sequence, timeoutMs, &native);
            if (status == Status.Timeout) return false;
            Native.Check(status);
            output = new Output(this, native);
            return true;
        }

        /// <summary>Returns a file descriptor for an event loop. When it is readable, call TryWait with a timeout of
        /// 0.</summary>
        public int GetDescriptor()
        {
            int descriptor = Native.jostle_fd(Handle);
            if (descriptor < 0) Native.Check((Status)descriptor);
            return descriptor;
        }

        /// <summary>Throws if a recording that was started by JOSTLE_RECORD has stopped or is missing
        /// frames.</summary>
        public void CheckRecording() => Native.Check(Native.jostle_check_recording(Handle));

        /// <summary>Writes what the flight recorder holds, and blocks until that is done. If the path is in use, a
        /// number is added to the name. Returns the name. The world needs Options.FlightSeconds.</summary>
        public string SaveFlightRecording(string path)
        {
            if (path == null) throw new ArgumentNullException(nameof(path));
            byte* saved;
            fixed (byte* text = Native.Encode(path, nameof(path)))
                Native.Check(Native.jostle_save_flight_recording(Handle, text, &saved));
            return Native.Decode(saved);
        }

        internal bool IsOpen => !handle.IsClosed;

        internal WorldHandle Handle
        {
            get
            {
                RequireOpen();
                return handle;
            }
        }

        void RequireOpen()
        {
            if (!IsOpen) throw new ObjectDisposedException(nameof(World));
        }

        internal void RequireUnsubmitted(ulong sequence)
        {
            RequireOpen();
            if (sequence <= submitted)
                throw new JostleException(Status.Invalid, "the frame has been submitted; begin the next");
        }

        internal void RequireUnexpired(ulong sequence)
        {
            RequireOpen();
            if (begun - sequence >= RingSlots)
                throw new JostleException(Status.Expired, $"the slot of frame {sequence} has been reused");
        }
    }

    /// <summary>The input of one frame, valid until Submit. Set a count, and then write every new record of the
    /// matching span, which initially holds stale data. The spans point directly into the ring buffer and never
    /// move.</summary>
    public unsafe struct Frame
    {
        readonly World world;
        readonly NativeFrame* frame;
        readonly ulong sequence;

        internal Frame(World world, NativeFrame* frame, ulong sequence)
        {
            this.world = world;
            this.frame = frame;
            this.sequence = sequence;
        }

        // Every access goes through this check, so that a stale Frame throws instead of touching the ring.
        NativeFrame* Checked
        {
            get
            {
                if (world == null) throw new InvalidOperationException("get a frame from World.BeginFrame");
                world.RequireUnsubmitted(sequence);
                return frame;
            }
        }

        static uint CheckCount(int count, uint max, string name)
        {
            if (count >= 0 && count <= max) return (uint)count;
            throw new JostleException(Status.Invalid, $"{name} is {count}; this world allows from 0 to {max}");
        }

        public float Dt
        {
            get => Checked->Dt;
            set => Checked->Dt = value;
        }

        /// <summary>The game's own number for this step, counting from 1, which recordings keep.</summary>
        public ulong GameTick
        {
            get => Checked->GameTick;
            set => Checked->GameTick = value;
        }

        public FrameFlags Flags
        {
            get => Checked->Flags;
            set => Checked->Flags = value;
        }

        public int AgentCount
        {
            get => (int)Checked->AgentCount;
            set => Checked->AgentCount = CheckCount(value, Checked->MaxAgents, nameof(AgentCount));
        }

        public int ObstacleCount
        {
            get => (int)Checked->ObstacleCount;
            set => Checked->ObstacleCount = CheckCount(value, Checked->MaxObstacles, nameof(ObstacleCount));
        }

        public int ProfileCount
        {
            get => (int)Checked->ProfileCount;
            set => Checked->ProfileCount = CheckCount(value, Checked->MaxProfiles, nameof(ProfileCount));
        }

        public int QueryCount
        {
            get => (int)Checked->QueryCount;
            set => Checked->QueryCount = CheckCount(value, Checked->MaxQueries, nameof(QueryCount));
        }

        public int GoalCount
        {
            get => (int)Checked->GoalCount;
            set => Checked->GoalCount = CheckCount(value, Checked->MaxGoals, nameof(GoalCount));
        }

        public int AreaCount
        {
            get => (int)Checked->AreaCount;
            set => Checked->AreaCount = CheckCount(value, Checked->MaxAreas, nameof(AreaCount));
        }

        public int HostilityCount
        {
            get => (int)Checked->HostilityCount;
            set => Checked->HostilityCount = CheckCount(value, Checked->MaxHostilities, nameof(HostilityCount));
        }

        /// <summary>The length of the frame's list of levels. New entries name no level.</summary>
        public int LevelCount
        {
            get => (int)Checked->LevelCount;
            set
            {
                uint count = CheckCount(value, Checked->MaxLevels, nameof(LevelCount));
                for (uint i = frame->LevelCount; i < count; i++) frame->Levels[i] = IntPtr.Zero;
                frame->LevelCount = count;
            }
        }

        public Span<Agent> Agents => new Span<Agent>(Checked->Agents, AgentCount);
        public Span<Handoff> Handoffs => new Span<Handoff>(Checked->Handoffs, AgentCount);
        public Span<Obstacle> Obstacles => new Span<Obstacle>(Checked->Obstacles, ObstacleCount);
        public Span<Profile> Profiles => new Span<Profile>(Checked->Profiles, ProfileCount);
        public Span<Query> Queries => new Span<Query>(Checked->Queries, QueryCount);
        public Span<Goal> Goals => new Span<Goal>(Checked->Goals, GoalCount);
        public Span<Area> Areas => new Span<Area>(Checked->Areas, AreaCount);
        public Span<Hostility> Hostilities => new Span<Hostility>(Checked->Hostilities, HostilityCount);

        /// <summary>One for each agent, or none in a world without MaxGoals. They are read only if GoalCount is not
        /// 0.</summary>
        public Span<Order> Orders => new Span<Order>(Checked->Orders, Checked->Orders == null ? 0 : AgentCount);

        /// <summary>Sets the level for this frame. Each frame starts with no level, and null selects none.</summary>
        public void SetLevel(Level level) => Checked->Level = level == null ? IntPtr.Zero : level.Handle;

        /// <summary>Sets an entry of the frame's list of levels, or empties it with null. The world's geometry is the
        /// union of that list and the level from SetLevel(level).</summary>
        public void SetLevel(int index, Level level)
        {
            if ((uint)index >= Checked->LevelCount) throw new ArgumentOutOfRangeException(nameof(index));
            frame->Levels[index] = level == null ? IntPtr.Zero : level.Handle;
        }

        /// <summary>Several threads may call this at once.</summary>
        public void Add(Push push) => Native.Check(Native.jostle_add_push(Checked, &push));

        /// <summary>Several threads may call this at once.</summary>
        public void Add(Blast blast) => Native.Check(Native.jostle_add_blast(Checked, &blast));

        /// <summary>Appends a query, reserves its hits, and returns its index for Output.HitsOf. Several threads may
        /// call this at once. Do not lower QueryCount afterwards.</summary>
        public int Add(Query query)
        {
            uint index;
            Native.Check(Native.jostle_add_query(Checked, &query, &index));
            return (int)index;
        }
    }

    /// <summary>The output of one frame, valid until a later BeginFrame reuses its ring slot. The spans point
    /// directly into the ring buffer.</summary>
    public unsafe struct Output
    {
        readonly World world;
        readonly NativeOutput* output;

        public ulong Sequence { get; }

        internal Output(World world, NativeOutput* output)
        {
            this.world = world;
            this.output = output;
            Sequence = output->Sequence;
        }

        // Every access goes through this check, so that a stale Output throws instead of reading the ring.
        NativeOutput* Checked
        {
            get
            {
                if (world == null) throw new InvalidOperationException("get an output from World.Wait");
                world.RequireUnexpired(Sequence);
                return output;
            }
        }

        public ulong Tick => Checked->Tick;
        public ulong Hash => Checked->Hash;
        public ulong InputHash => Checked->InputHash;
        public uint RejectedCount => Checked->RejectedCount;
        public uint MemberCount => Checked->MemberCount;
        public uint RestingCount => Checked->RestingCount;
        public OutputFlags Flags => Checked->Flags;
        public ulong SolveNs => Checked->SolveNs;
        public ulong RegisterNs => Checked->RegisterNs;
        public ulong GatherNs => Checked->GatherNs;
        public ulong SubstepNs => Checked->SubstepNs;
        public ulong WritebackNs => Checked->WritebackNs;
        public ulong QueryNs => Checked->QueryNs;

        public ReadOnlySpan<Result> Results => new ReadOnlySpan<Result>(Checked->Results, (int)Checked->AgentCount);
        public ReadOnlySpan<Event> Events => new ReadOnlySpan<Event>(Checked->Events, (int)Checked->EventCount);
        public ReadOnlySpan<Answer> Answers => new ReadOnlySpan<Answer>(Checked->Answers, (int)Checked->QueryCount);

        /// <summary>The frame's orders with their memory updated, to submit in the next frame. There are none in a
        /// world without MaxGoals.</summary>
        public ReadOnlySpan<Order> Orders =>
            new ReadOnlySpan<Order>(Checked->Orders, Checked->Orders == null ? 0 : (int)Checked->AgentCount);

        public ReadOnlySpan<Hit> HitsOf(int query)
        {
            if ((uint)query >= Checked->QueryCount) throw new ArgumentOutOfRangeException(nameof(query));
            Answer answer = output->Answers[query];
            return new ReadOnlySpan<Hit>(output->Hits + answer.FirstHit, (int)answer.HitCount);
        }

        /// <summary>Returns the first index from that one on whose agent may have moved, or -1 if there is
        /// none.</summary>
        public int NextMoved(int from)
        {
            if (from < 0) throw new ArgumentOutOfRangeException(nameof(from));
            uint index = Native.jostle_next_moved(Checked, (uint)from);
            return index < output->AgentCount ? (int)index : -1;
        }

        /// <summary>Copies each result's position, velocity and carry into its agent.</summary>
        public void Apply(Span<Agent> agents)
        {
            uint count = Checked->AgentCount;
            if (agents.Length < count)
                throw new ArgumentException($"there are {count} results for {agents.Length} agents", nameof(agents));
            if (count == 0) return;
            fixed (Agent* first = &agents[0]) Native.jostle_apply(first, output->Results, count);
        }

        /// <summary>Returns why the agent at that index was rejected, or null if it was not.</summary>
        public string ExplainRejection(int index)
        {
            byte* reason;
            ulong sequence = Checked->Sequence;
            Native.Check(Native.jostle_explain_rejection(world.Handle, sequence, (uint)index, &reason));
            return Native.Decode(reason);
        }
    }

    /// <summary>The parts from which a level is built. It keeps references to the arrays that it is given, and does
    /// not copy them.</summary>
    public sealed class Geometry
    {
        readonly List<Obstacle> obstacles = new List<Obstacle>();
        readonly List<Plane> planes = new List<Plane>();
        readonly List<Func<Pins, Heightfield>> heightfields = new List<Func<Pins, Heightfield>>();
        readonly List<Func<Pins, Mesh>> meshes = new List<Func<Pins, Mesh>>();

        public GeometryFlags Flags { get; set; }

        public void Add(Obstacle obstacle) => obstacles.Add(obstacle);

        public void Add(Plane plane) => planes.Add(plane);

        /// <summary>Both arrays are in row-major order. There is one height for each sample, and optionally one hole
        /// flag for each cell.</summary>
        public void Add(Heightfield field, float[] heights, byte[] holes = null)
        {
            RequireLength(heights, (long)field.Columns * field.Rows, nameof(heights));
            if (holes != null) RequireLength(holes, (field.Columns - 1L) * (field.Rows - 1L), nameof(holes));
            heightfields.Add(pins =>
            {
                Heightfield pinned = field;
                pinned.Heights = pins.Add(heights);
                pinned.Holes = pins.Add(holes);
                return pinned;
            });
        }

        /// <summary>Takes three floats per vertex, and three indices per triangle.</summary>
        public void Add(Mesh mesh, float[] vertices, int[] indices)
        {
            mesh.VertexCount = CountTriples(vertices, nameof(vertices));
            mesh.TriangleCount = CountTriples(indices, nameof(indices));
            meshes.Add(pins =>
            {
                Mesh pinned = mesh;
                pinned.Vertices = pins.Add(vertices);
                pinned.Indices = pins.Add(indices);
                return pinned;
            });
        }

        static void RequireLength(Array array, long length, string name)
        {
            if (array == null) throw new ArgumentNullException(name);
            if (array.Length != length)
                throw new ArgumentException($"it has {array.Length} items, and Columns and Rows need {length}", name);
        }

        static uint CountTriples(Array array, string name)
        {
            if (array == null) throw new ArgumentNullException(name);
            if (array.Length % 3 != 0)
                throw new ArgumentException($"it has {array.Length} items, which is not a multiple of 3", name);
            return (uint)(array.Length / 3);
        }

        internal unsafe NativeGeometry Pin(Pins pins) => new NativeGeometry
        {
            Size = (uint)sizeof(NativeGeometry),
            ObstacleCount = (uint)obstacles.Count,
            PlaneCount = (uint)planes.Count,
            HeightfieldCount = (uint)heightfields.Count,
            MeshCount = (uint)meshes.Count,
            Flags = Flags,
            Obstacles = pins.Add(obstacles.ToArray()),
            Planes = pins.Add(planes.ToArray()),
            Heightfields = pins.Add(heightfields.ConvertAll(pin => pin(pins)).ToArray()),
            Meshes = pins.Add(meshes.ConvertAll(pin => pin(pins)).ToArray()),
        };
    }

    /// <summary>New heights for Level.Patch, later ones over earlier ones. It keeps references to the arrays that it
    /// is given, and does not copy them.</summary>
    public sealed class Patches
    {
        readonly List<Func<Pins, Patch>> patches = new List<Func<Pins, Patch>>();

        /// <summary>The rectangle's first sample is heights[start], and its rows are RowStride apart, or Columns if
        /// that is 0. So the array can be the game's copy of the whole heightfield.</summary>
        public void Add(Patch patch, float[] heights, int start = 0)
        {
            if (heights == null) throw new ArgumentNullException(nameof(heights));
            if (start < 0 || start > heights.Length) throw new ArgumentOutOfRangeException(nameof(start));
            ulong stride = patch.RowStride == 0 ? patch.Columns : patch.RowStride;
            ulong length = (ulong)start + (patch.Rows == 0 ? 0 : (patch.Rows - 1) * stride + patch.Columns);
            if ((ulong)heights.Length < length)
                throw new ArgumentException($"it has {heights.Length} items, and the patch needs {length}",
                                            nameof(heights));
            patches.Add(pins =>
            {
                Patch pinned = patch;
                pinned.Heights = new IntPtr(pins.Add(heights).ToInt64() + (long)start * sizeof(float));
                return pinned;
            });
        }

        internal Patch[] Pin(Pins pins) => patches.ConvertAll(pin => pin(pins)).ToArray();
    }

    /// <summary>Static geometry that frames can use. It is destroyed with its world, unless it is disposed of
    /// earlier.</summary>
    public sealed unsafe class Level : IDisposable
    {
        readonly World world;
        IntPtr level;

        /// <summary>For a level from World.StartLevel, it is all zero until a wait has succeeded.</summary>
        public LevelInfo Info { get; private set; }

        internal Level(World world, IntPtr level, bool isBuilt)
        {
            this.world = world;
            this.level = level;
            // A started level is not read, because the world's thread may be building it already.
            if (isBuilt) Info = *Native.jostle_get_level_info(level);
        }

        bool IsAlive => level != IntPtr.Zero && world.IsOpen;

        internal IntPtr Handle => IsAlive ? level : throw new ObjectDisposedException(nameof(Level));

        /// <summary>Blocks until the level is built. Invalid geometry throws here.</summary>
        public void Wait() => TryWait(-1);

        /// <summary>Returns false if the level is not built within the timeout. A timeout of 0 polls.</summary>
        public bool TryWait(int timeoutMs)
        {
            Status status = Native.jostle_wait_level(Handle, timeoutMs);
            if (status == Status.Timeout) return false;
            Native.Check(status);
            Info = *Native.jostle_get_level_info(level);
            return true;
        }

        /// <summary>Returns a new level with some heights replaced. This one stays as it was, and either may be
        /// disposed of first.</summary>
        public Level Patch(Patches patches)
        {
            if (patches == null) throw new ArgumentNullException(nameof(patches));
            using (var pins = new Pins())
            {
                Patch[] native = patches.Pin(pins);
                var first = (Patch*)pins.Add(native);
                IntPtr patched;
                Native.Check(Native.jostle_patch_level(Handle, first, (uint)native.Length, &patched));
                return new Level(world, patched, isBuilt: true);
            }
        }

        /// <summary>The same for one rectangle, with the arguments of Patches.Add.</summary>
        public Level Patch(Patch patch, float[] heights, int start = 0)
        {
            var patches = new Patches();
            patches.Add(patch, heights, start);
            return Patch(patches);
        }

        /// <summary>Frames that were already submitted still use the level. It is safe to call this twice, or after
        /// the world has been disposed of.</summary>
        public void Dispose()
        {
            if (IsAlive) Native.jostle_destroy_level(level);
            level = IntPtr.Zero;
        }
    }

    // ---- The C library

    [StructLayout(LayoutKind.Sequential)]
    internal unsafe struct NativeInfo
    {
        public ulong SettingsHash;
        public uint SimulationVersion, RingSlots;
        public Options* Options;
    }

    [StructLayout(LayoutKind.Sequential)]
    internal struct NativeGeometry
    {
        public uint Size, ObstacleCount, PlaneCount, HeightfieldCount, MeshCount;
        public GeometryFlags Flags;
        public IntPtr Obstacles, Planes, Heightfields, Meshes;
    }

    [StructLayout(LayoutKind.Sequential)]
    internal unsafe struct NativeFrame
    {
        public float Dt;
        public uint AgentCount, ObstacleCount, ProfileCount, MaxAgents, MaxObstacles, MaxProfiles;
        private uint reserved;
        public Agent* Agents;
        public Handoff* Handoffs;
        public Obstacle* Obstacles;
        public Profile* Profiles;
        public IntPtr Level;
        public Query* Queries;
        public uint QueryCount, MaxQueries;
        public Goal* Goals;
        public Order* Orders;
        public uint GoalCount, MaxGoals;
        public Area* Areas;
        public uint AreaCount, MaxAreas;
        public IntPtr* Levels;
        public uint LevelCount, MaxLevels;
        public Hostility* Hostilities;
        public uint HostilityCount, MaxHostilities;
        public ulong GameTick;
        public FrameFlags Flags;
        private uint reserved_2;
    }

    [StructLayout(LayoutKind.Sequential)]
    internal unsafe struct NativeOutput
    {
        public ulong Sequence, Tick, Hash;
        public uint AgentCount, RejectedCount, MemberCount;
        public OutputFlags Flags;
        public Result* Results;
        public ulong SolveNs, RegisterNs, GatherNs, SubstepNs, WritebackNs, QueryNs;
        public Answer* Answers;
        public Hit* Hits;
        public Event* Events;
        public uint QueryCount, EventCount;
        public Order* Orders;
        public uint RestingCount, Reserved;
        public IntPtr Changes;
        public ulong InputHash;
    }

    /// <summary>A SafeHandle defers closing the world until any call in progress on another thread has
    /// returned.</summary>
    internal sealed class WorldHandle : SafeHandle
    {
        public WorldHandle(IntPtr world) : base(IntPtr.Zero, true)
        {
            SetHandle(world);
            GC.SuppressFinalize(this);
        }

        public override bool IsInvalid => handle == IntPtr.Zero;

        protected override bool ReleaseHandle()
        {
            Native.jostle_close(handle);
            return true;
        }
    }

    /// <summary>Pins managed arrays for the duration of a native call.</summary>
    internal sealed class Pins : IDisposable
    {
        readonly List<GCHandle> handles = new List<GCHandle>();

        public IntPtr Add(Array array)
        {
            if (array == null) return IntPtr.Zero;
            handles.Add(GCHandle.Alloc(array, GCHandleType.Pinned));
            return handles[handles.Count - 1].AddrOfPinnedObject();
        }

        public void Dispose() => handles.ForEach(handle => handle.Free());
    }

#if JOSTLE_PACKAGE
    /// <summary>Chooses the native library. The runtime binds each function once, so the first call fixes the choice
    /// for the whole process.</summary>
    internal static class Loader
    {
        public const string Embedded = "jostle-embedded";

        static readonly object gate = new object();
        static IntPtr loaded;
        static bool usesDaemon;
        static string daemonLibrary;

        static IntPtr LoadPackaged(string name) => NativeLibrary.Load(name, typeof(Loader).Assembly, null);

        public static IntPtr Resolve()
        {
            lock (gate) return loaded != IntPtr.Zero ? loaded : loaded = LoadPackaged(Embedded);
        }

        public static void UseDaemon(string library)
        {
            if (!OperatingSystem.IsLinux())
                throw new PlatformNotSupportedException(
                    "jostled runs only on Linux; without World.UseDaemon, frames are solved in this process");
            lock (gate)
            {
                if (usesDaemon && library == daemonLibrary) return;
                if (loaded != IntPtr.Zero)
                    throw new InvalidOperationException(
                        $"{(usesDaemon ? "another libjostle" : "libjostle-embedded")} is already in use; call " +
                        "World.UseDaemon before any other method of jostle, including Profile.Default");
                loaded = library == null ? LoadPackaged("libjostle.so.1") : NativeLibrary.Load(library);
                usesDaemon = true;
                daemonLibrary = library;
            }
        }

        // The embedded library would ignore a socket, and so hide that the call of UseDaemon is missing.
        public static void RequireDaemonFor(string value, string name)
        {
            if (value != null && !usesDaemon)
                throw new JostleException(
                    Status.Unavailable, $"{name} is \"{value}\", which needs the daemon; call World.UseDaemon first");
        }
    }
#endif

    internal static unsafe class Native
    {
#if JOSTLE_PACKAGE
        const string Library = Loader.Embedded;

        // An assembly can have only one resolver, so a copy of this file must leave that to the game.
        static Native() => NativeLibrary.SetDllImportResolver(typeof(Native).Assembly, (_, _, _) => Loader.Resolve());
#elif JOSTLE_EMBEDDED
        const string Library = "jostle-embedded";
#else
        const string Library = "libjostle.so.1";
#endif

        public static void Check(Status status)
        {
            if (status != Status.Ok) throw new JostleException(status, Decode(jostle_last_error()));
        }

        public static byte[] Encode(string text, string name)
        {
            if (text == null) return null;
            if (text.IndexOf('\0') >= 0) throw new ArgumentException("it contains a NUL character", name);
            return Encoding.UTF8.GetBytes(text + '\0');
        }

        public static string Decode(byte* text)
        {
            if (text == null) return null;
            int length = 0;
            while (text[length] != 0) length++;
            return Encoding.UTF8.GetString(text, length);
        }

        [DllImport(Library)]
        public static extern byte* jostle_last_error();

        [DllImport(Library)]
        public static extern Status jostle_set_threads(uint count);

        [DllImport(Library)]
        public static extern Status jostle_check_recording(WorldHandle world);

        [DllImport(Library)]
        public static extern Status jostle_save_flight_recording(WorldHandle world, byte* path, byte** saved);

        [DllImport(Library)]
        public static extern Status jostle_open(Options* options, IntPtr* world);

        [DllImport(Library)]
        public static extern void jostle_close(IntPtr world);

        [DllImport(Library)]
        public static extern NativeInfo* jostle_get_info(WorldHandle world);

        [DllImport(Library)]
        public static extern Status jostle_create_level(
            WorldHandle world, NativeGeometry* geometry, IntPtr* level);

        [DllImport(Library)]
        public static extern Status jostle_start_level(WorldHandle world, NativeGeometry* geometry, IntPtr* level);

        [DllImport(Library)]
        public static extern Status jostle_wait_level(IntPtr level, int timeoutMs);

        [DllImport(Library)]
        public static extern Status jostle_patch_level(IntPtr level, Patch* patches, uint patchCount, IntPtr* patched);

        [DllImport(Library)]
        public static extern void jostle_destroy_level(IntPtr level);

        [DllImport(Library)]
        public static extern LevelInfo* jostle_get_level_info(IntPtr level);

        [DllImport(Library)]
        public static extern Status jostle_begin_frame(WorldHandle world, NativeFrame** frame);

        [DllImport(Library)]
        public static extern Status jostle_continue_frame(WorldHandle world, NativeFrame** frame);

        [DllImport(Library)]
        public static extern uint jostle_next_moved(NativeOutput* output, uint from);

        [DllImport(Library)]
        public static extern Status jostle_add_push(NativeFrame* frame, Push* push);

        [DllImport(Library)]
        public static extern Status jostle_add_blast(NativeFrame* frame, Blast* blast);

        [DllImport(Library)]
        public static extern Status jostle_add_query(NativeFrame* frame, Query* query, uint* index);

        [DllImport(Library)]
        public static extern Status jostle_submit(WorldHandle world, ulong* sequence);

        [DllImport(Library)]
        public static extern Status jostle_wait(
            WorldHandle world, ulong sequence, int timeoutMs, NativeOutput** output);

        [DllImport(Library)]
        public static extern Status jostle_explain_rejection(
            WorldHandle world, ulong sequence, uint index, byte** reason);

        [DllImport(Library)]
        public static extern int jostle_fd(WorldHandle world);

        [DllImport(Library)]
        public static extern void jostle_apply(Agent* agents, Result* results, uint count);

        [DllImport(Library)]
        public static extern Profile jostle_default_profile(float unitsPerMetre);
    }
}
