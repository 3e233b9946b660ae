<?xml version="1.0" encoding="UTF-8"?>
<DSExport>
  <Job Identifier="count">
    <Record Identifier="ROOT" Type="JobDefn">
      <Property Name="Name">count</Property>
      <Property Name="JobType">3</Property>
      <Property Name="FullDescription" PreFormatted="1">Counts to &quot;three&quot;,
in C:\Tmp</Property>
      <Collection Name="Parameters">
        <SubRecord>
          <Property Name="Name">ROWS</Property>
          <Property Name="Default">3</Property>
          <Property Name="ParamType">2</Property>
        </SubRecord>
      </Collection>
    </Record>
    <Record Identifier="V0S0" Type="CustomStage">
      <Property Name="Name">make</Property>
      <Property Name="StageType">PxRowGenerator</Property>
      <Property Name="OutputPins">V0S0P1</Property>
    </Record>
    <Record Identifier="V0S0P1" Type="CustomOutput">
      <Property Name="Name">numbers</Property>
      <Property Name="Partner">V0S1|V0S1P1</Property>
      <Collection Name="Properties">
        <SubRecord><Property Name="Name">records</Property><Property Name="Value">#ROWS#</Property></SubRecord>
      </Collection>
      <Collection Name="Columns">
        <SubRecord>
          <Property Name="Name">n</Property>
          <Property Name="SqlType">3</Property>
          <Property Name="Precision">5</Property>
          <Property Name="Scale">1</Property>
          <Property Name="Nullable">0</Property>
          <Property Name="APTFieldProp">cycle={init=1}</Property>
        </SubRecord>
      </Collection>
    </Record>
    <Record Identifier="V0S1" Type="CustomStage">
      <Property Name="Name">order</Property>
      <Property Name="StageType">PxSort</Property>
      <Property Name="InputPins">V0S1P1</Property>
      <Collection Name="Properties">
        <SubRecord>
          <Property Name="Name">key</Property>
          <Property Name="Value">\(2)\(2)0\(1)\(3)key\(2)n\(2)0\(1)\(3)\(3)asc\desc\(2)desc\(2)0</Property>
        </SubRecord>
      </Collection>
    </Record>
    <Record Identifier="V0S1P1" Type="CustomInput"><Property Name="Name">numbers</Property></Record>
  </Job>
</DSExport>
